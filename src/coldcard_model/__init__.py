"""What a Coldcard answers: plain calls, on an injected clock and random source."""
