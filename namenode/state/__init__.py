"""What the NameNode must not forget. Only `State.apply` changes it, live and in replay."""
