"""CKBunker's protocol, to be read from the first file to the last.

The tests run on the fake, and with `-m hardware` on a live bunker. Each is given a `check`: one
of those that `hsm-validate` plans from the expected policy. Calling it sends that check's request
within the guards, fails the test unless the policy held, and returns the frames and counters that
it saw. The test then states what the protocol requires of those.
"""
