"""What CKBunker does with a device. The modules, from the wire down:

    web/                                      HTTP
    socket, actions/, connection              the WebSocket and its requests
    poller, link                              the way to the Coldcard, and what overlap does to it
    process, status, sessions, saved_settings one run of the server
    environment                               all that outlives a run

`faults` makes things go wrong. `journal`, `trouble` and `observers/` only look on.
"""
