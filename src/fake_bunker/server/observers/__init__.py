"""Records of what clients did: payments and hazards. Nothing here changes an answer."""
