"""Signed webhooks, after the Standard Webhooks specification."""

import base64
import json
import secrets
from datetime import UTC, datetime

import standardwebhooks

from monitor.alerts.base import Alert
from monitor.alerts.http import OverHttp, post
from monitor.settings import Settings


class Webhook(OverHttp):
    def new_secret(self) -> str:
        return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()

    def send(self, alert: Alert, target: str, secret: str | None, settings: Settings) -> None:
        data = alert.data | {
            "subject": alert.subject,
            "message": " ".join(alert.paragraphs),
            "url": alert.link,
            "chain_head": alert.head,
        }
        body = json.dumps({"type": alert.type, "timestamp": alert.at, "data": data}, allow_nan=False)
        sent_at = datetime.now(UTC).replace(microsecond=0)
        headers = {
            "webhook-id": alert.id,
            "webhook-timestamp": str(int(sent_at.timestamp())),
            "webhook-signature": standardwebhooks.Webhook(secret or "").sign(alert.id, sent_at, body),
        }
        post(target, body.encode(), headers, settings)
