"""Wallets, PSBTs and policies for tests."""
