"""CKBunker: its routes, pages, socket and shared status, in front of a device."""
