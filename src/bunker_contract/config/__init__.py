"""The config file, and the deployment that it describes."""
