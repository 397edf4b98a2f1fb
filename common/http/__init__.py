"""What the daemons' HTTP listeners share."""
