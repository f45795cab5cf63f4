"""What a policy can be asked: by whom, to which address, and in what kind of payment."""
