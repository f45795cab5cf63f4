"""What the device finds out about a PSBT before anyone is asked to approve it."""
