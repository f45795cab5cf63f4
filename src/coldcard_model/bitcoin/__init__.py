"""Keys, scripts, transactions and PSBTs, read as the firmware reads them."""
