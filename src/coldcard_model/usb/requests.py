"""The commands that lead to a signature.

Each takes three steps. The host hands over a request, and hears at once that it was accepted. The
device then works on it, and asks the policy or the person. The host polls until there is a result.
"""

from hashlib import sha256
from struct import pack
from typing import Any

from ..bitcoin.chain import Form
from ..device.prompt import Prompt
from ..firmware.usb_profiles import UsbProblem
from .state import PortState, Request, Timer
from .values import ADDRESS_FORMATS, LONGEST_WALLET_NAME, OKAY, number_reply, text_of

_FINALIZE = 1
_PREVIEW = 2
_SIGN_THE_PREVIEW = 4
_MESSAGE_FORMS = (Form.P2PKH, Form.P2WPKH, Form.P2SH_P2WPKH)
_SHUTDOWN_SECONDS = 0.25


def upload(state: PortState, offset: int, total: int, block: bytes) -> bytes:
    """`upld`: one block of a file."""
    try:
        if state.firmware.usb.guards_files:
            state.require_idle(but="transaction")
        state.device.check_upload(offset, block, total)
        state.files.write(offset, total, block)
    except Exception:
        state.files.abandon_upload()
        raise
    return number_reply(offset)


def download(state: PortState, offset: int, size: int, number: int) -> bytes:
    """`dwld`: one block of a file."""
    return b"biny" + state.files.read(offset, size, number, state.link.encrypted)


def checksum(state: PortState) -> bytes:
    """`sha2`: of the transfer so far."""
    return b"biny" + state.files.checksum


def sign_transaction(state: PortState, size: int, flags: int, digest: bytes, rest: bytes) -> bytes:
    """`stxn`: sign or preview the upload. On Edge the name of a wallet may follow."""
    files = state.files
    guarded = state.firmware.usb.guards_files
    state.require(not (rest and state.firmware.usb.checks_lengths), UsbProblem.BAD_LENGTH)
    psbt = files.claim(size, digest, state.device.psbt_sizes)
    state.require(not guarded or files.is_whole_upload(psbt, digest), UsbProblem.WRONG_CHECKSUM)
    _check_wallet_name(state, rest)
    state.require_idle(but="transaction")
    files.withdraw_result()

    def is_intact() -> bool:
        return not guarded or files.uploaded(size) == psbt

    def store(result: bytes) -> bytes:
        state.require(is_intact(), UsbProblem.REPLACED_BEFORE_APPROVAL)
        files.offer_result(result)
        return result

    def start() -> Prompt[bytes]:
        state.require(is_intact(), UsbProblem.REPLACED_BEFORE_REVIEW)
        prompt = _transaction_prompt(state, files.uploaded(size), flags)
        prompt.then(store)
        return prompt

    state.request = Request("transaction", size, start)
    return OKAY


def _check_wallet_name(state: PortState, rest: bytes) -> None:
    if not rest or b"mins" in state.firmware.usb.lacks:
        return
    name = text_of(rest[1 : 1 + rest[0]])
    if 0 < len(name) <= LONGEST_WALLET_NAME:
        state.device.wallet_named(name)


def _transaction_prompt(state: PortState, psbt: bytes, flags: int) -> Prompt[bytes]:
    if not flags & _PREVIEW:
        return state.device.sign_psbt(psbt, finalize=bool(flags & _FINALIZE))
    story = state.device.preview(psbt, signed=bool(flags & _SIGN_THE_PREVIEW))
    prompt = Prompt("transaction", story.encode)
    prompt.approve()
    return prompt


def sign_message(state: PortState, code: int, path_size: int, text_size: int, rest: bytes) -> bytes:
    """`smsg`: sign a text with the key at a path."""
    state.require(len(rest) == path_size + text_size, UsbProblem.BAD_LENGTH)
    path = text_of(rest[:path_size])
    text = text_of(rest[path_size:])
    form = ADDRESS_FORMATS.get(code)
    if not state.firmware.usb.checks_message_first:
        state.require_idle()
    state.device.check_message(text, path)
    if form not in _MESSAGE_FORMS:
        raise state.firmware.error(UsbProblem.UNKNOWN_MESSAGE_FORMAT, code=code, name=form or code)
    state.require_idle()
    state.request = Request(
        "message", text_size, lambda: state.device.sign_message(text, path, form=form)
    )
    return OKAY


def work(state: PortState) -> None:
    """Take up the request that was accepted, if there is one."""
    request = state.unstarted_request
    if request is None:
        return
    try:
        request.prompt = request.start()
    except Exception as error:  # whatever it is, the host hears of it when it polls
        request.prompt = Prompt(request.subject, bytes)
        request.prompt.dismiss(error)


def poll_file(state: PortState) -> bytes:
    """`stok`: the size and checksum of the result, once there is one."""
    prompt = _collect(state)
    if prompt is None:
        return OKAY
    result = prompt.result()
    state.require(prompt.subject == "transaction", UsbProblem.RESULT_IS_NO_FILE)
    return pack("<4sI32s", b"strx", len(result), sha256(result).digest())


def poll_message(state: PortState) -> bytes:
    """`smok`: the address and signature, once there is one."""
    prompt = _collect(state)
    if prompt is None:
        return OKAY
    result = prompt.result()
    state.require(prompt.subject == "message", UsbProblem.CRASH)
    signature, address = result
    return pack("<4sI", b"smrx", len(address)) + bytes(address.encode() + signature)


def _collect(state: PortState) -> Prompt[Any] | None:
    """The finished request, which goes to whoever asks first. None while one is waiting."""
    request = state.request
    if request is None:
        state.require(state.device.prompt, UsbProblem.NO_REQUEST)
        return None
    if request.prompt is None or request.prompt.waiting:
        return None
    state.request = None
    if state.device.is_shutting_down:
        state.timer = Timer(_SHUTDOWN_SECONDS, state.device.settle)
    return request.prompt
