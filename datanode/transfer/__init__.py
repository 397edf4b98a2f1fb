"""The DataNode's side of DataTransferProtocol."""
