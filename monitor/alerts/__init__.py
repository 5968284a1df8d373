"""Ways to deliver an alert. A transport is one file, and one line here."""

from monitor.alerts.base import Transport
from monitor.alerts.chat import Slack, Teams
from monitor.alerts.mail import Mail
from monitor.alerts.webhook import Webhook

TRANSPORTS: dict[str, Transport] = {"email": Mail(), "webhook": Webhook(), "slack": Slack(), "teams": Teams()}
