"""What the bunker's pages and frames mean. No I/O."""
