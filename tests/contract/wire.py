"""The frames that the contract speaks of."""

from base64 import b64decode

PING = {"_ping": 1}
PONG = {"_pong": 1}


def success_modal(html):
    return {"show_modal": True, "selector": ".js-api-success", "html": html}


def fail_modal(html):
    return {"show_modal": True, "selector": ".js-api-fail", "html": html}


def refusal(reason):
    """Unlike any other error's text, the device's reason arrives unescaped."""
    return fail_modal(f"Rejected by Coldcard.<br><br>{reason}")


def uploaded_psbt(conversation):
    [[_, _, content]] = conversation.arguments("upload_psbt")
    return b64decode(content)
