"""HSM policies: loading one, describing it, and judging a payment by it."""
