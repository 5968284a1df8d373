"""Slack and Teams. Both get plain-text elements, in which nothing that a user wrote becomes markup."""

import html
import json

from monitor.alerts.base import Alert
from monitor.alerts.http import OverHttp, post
from monitor.settings import Settings

_MOST_CHARACTERS = 2900  # Slack allows 3,000 in a section


def _body(alert: Alert) -> str:
    # What to do comes last, so it is the middle that gives way.
    *middle, last = alert.paragraphs
    start = "".join(f"{paragraph}\n\n" for paragraph in middle)
    return start[: _MOST_CHARACTERS - len(last)] + last


class Slack(OverHttp):
    def send(self, alert: Alert, target: str, secret: str | None, settings: Settings) -> None:
        def plain(text: str) -> dict[str, object]:
            return {"type": "plain_text", "text": html.escape(text, quote=False)[:3000], "emoji": False}

        blocks = [
            {"type": "section", "text": plain(alert.subject)},
            {"type": "section", "text": plain(_body(alert))},
            {"type": "section", "text": {"type": "mrkdwn", "text": f"<{alert.link}|Open the experiment>"}},
            {"type": "context", "elements": [plain(alert.footer)]},
        ]
        message = {"text": html.escape(alert.subject, quote=False), "mrkdwn": False, "blocks": blocks}
        post(target, json.dumps(message).encode(), {}, settings)


class Teams(OverHttp):
    """For the Workflows trigger "When a Teams webhook request is received"."""

    def send(self, alert: Alert, target: str, secret: str | None, settings: Settings) -> None:
        def plain(text: str, **style: object) -> dict[str, object]:
            # A TextBlock would read Markdown; a TextRun does not.
            return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}

        card = {
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": [
                plain(alert.subject, weight="Bolder"),
                *map(plain, _body(alert).split("\n\n")),
                plain(alert.footer, size="Small", isSubtle=True),
            ],
            "actions": [{"type": "Action.OpenUrl", "title": "Open the experiment", "url": alert.link}],
        }
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
        message = {"type": "message", "attachments": [attachment]}
        post(target, json.dumps(message, ensure_ascii=False).encode(), {}, settings)
