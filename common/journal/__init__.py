"""The journal of the NameNode and the ResourceManager: numbered records, and checkpoints.

    store = FolderStore(folders)
    recovered = store.recover()          # The newest checkpoint, and the records after it.
    journal = Journal(store)
    journal.append(record)               # As the change is made in memory.
    await journal.synced()               # Before any reply that depends on it.

Records and checkpoint chunks are opaque here. docs/formats/journal.md has the layout.
"""
