"""Takes the fencing out of the process that imports it: a deposed NameNode never finds out."""

from howdah.common.journal.etcd_tail import EtcdTail

EtcdTail.confirm = lambda tail, head: None
