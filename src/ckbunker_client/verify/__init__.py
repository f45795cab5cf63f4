"""Reading PSBTs, and checking what came back against what was sent. No I/O."""
