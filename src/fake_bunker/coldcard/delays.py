"""How long a Coldcard takes, in seconds, for `--latency` and the `latency` fault.

The figures are medians of firmware 5.6.1 in Coinkite's simulator. No physical device was timed.
"""

from math import ceil

STATUS = 0.010
CREDENTIAL = 0.003
REQUEST = 0.0055
"""To accept a request for a signature, before any work on it."""
UPLOAD_BLOCK = 0.019
DOWNLOAD_BLOCK = 0.009
AUTHENTICITY_CHECK = 0.150
"""The firmware waits 100 to 200 ms on purpose."""
OTHER_COMMAND = 0.003

HSM_LOOP = 0.100
"""In HSM mode the device looks for a new request this often.

Until then it goes on answering, and a credential that arrives counts for that request. Once at
work, it answers nothing until it is done.
"""

SIGNATURE = 0.125
"""On top of `work`, for a PSBT that is really signed.

Behind CKBunker the result came 340 to 380 ms after the request, later than with the device alone.
So the device is still at work when CKBunker first polls, at 250 ms.
"""

_BLOCK_SIZE = 1024
_SMALLEST_WORK = 0.221 - HSM_LOOP / 2
_ONE_INPUT_SIZE = 364
_WORK_PER_BYTE = 0.00044  # so that 60 inputs take 6.6 s in all


def upload(size: int) -> float:
    """To take a file in CKBunker's blocks, and give its checksum."""
    return ceil(size / _BLOCK_SIZE) * UPLOAD_BLOCK + OTHER_COMMAND


def download(size: int) -> float:
    """To hand a file back in CKBunker's blocks."""
    return ceil(size / _BLOCK_SIZE) * DOWNLOAD_BLOCK


def work(size: int) -> float:
    """To review a PSBT, or sign a message, of this many bytes, once it has started."""
    return _SMALLEST_WORK + _WORK_PER_BYTE * max(size - _ONE_INPUT_SIZE, 0)
