"""The shell round a NameNode or a ResourceManager, alone or as one of a pair.

    seat = take_seat(daemon, post)
    async with daemon.serving(seat.services, seat.port):
        await seat.run(on_ready)

The role supplies a `Master`, and knows nothing of etcd or elections. docs/high-availability.md
has the argument for why a pair is safe.
"""
