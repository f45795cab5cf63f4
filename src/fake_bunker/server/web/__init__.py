"""The HTTP side: pages, the login wall, and the way in to the socket."""
