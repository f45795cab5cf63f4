"""The contract as pytest tests: `pytest --pyargs bunker_contract.suite`."""
