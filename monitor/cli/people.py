"""Who hears of an experiment, and who may open it."""

import click

from monitor.cli.common import ROLES, as_operator, name_argument, say

commands = click.Group()
number_argument = click.argument("number", type=int)


@commands.group()
def alert() -> None:
    """Where alerts go."""


@alert.command("add")
@name_argument
@click.option("--email", metavar="ADDRESS")
@click.option("--webhook", metavar="URL", help="Signed as Standard Webhooks specifies; the secret is printed once.")
@click.option("--slack", metavar="URL", help="An incoming webhook.")
@click.option("--teams", metavar="URL", help="A Workflows webhook.")
@click.option("--quiet-days", type=int, help="Also alert after this many days with no new data.")
@click.option("--name", "called", default="", help="Who reads it, such as 'Lab chat'.")
@click.option(
    "--with-evidence/--stop-only",
    "evidence",
    default=None,
    help="Without either, only webhooks and the addresses of members who are no collectors get the evidence.",
)
def add_channel(name: str, quiet_days: int | None, called: str, evidence: bool | None, **targets: str | None) -> None:
    """Add a channel. A collector's address gets "stop" alone, whatever is chosen.

    Example: monitor alert add stroop --email lab@example.org --name "Whole lab" --stop-only
    """
    from monitor.services.experiments import channels

    given = [(kind, target) for kind, target in targets.items() if target is not None]
    if len(given) != 1:
        raise click.UsageError("Give one of --email, --webhook, --slack and --teams.")
    kind, target = given[0]
    added = channels.add(*as_operator(), name, kind, target, quiet_days, called=called, evidence=evidence)
    say(added.note, f"To try it: monitor alert test {name} {added.number}")
    if added.secret:
        say(f"Signing secret: {added.secret}")


@alert.command("list")
@name_argument
def list_channels(name: str) -> None:
    """List the channels, and what became of each alert.

    Example: monitor alert list stroop
    """
    from monitor.services.reading.view import open_view

    with open_view(*as_operator(), name) as view:
        for channel in view.channels():
            say(f"channel {channel.id} ({channel.name}): {channel.kind} {channel.target}, {channel.told}")
        for delivery in view.deliveries():
            say(
                f"{delivery.at} {delivery.kind} to channel {delivery.channel_id}: {delivery.status},"
                f" attempts {delivery.attempts}. {delivery.error or ''}"
            )


@alert.command("test")
@name_argument
@number_argument
def test_channel(name: str, number: int) -> None:
    """Send a test alert now.

    Example: monitor alert test stroop 1
    """
    from monitor.services.experiments import channels

    channels.send_test(*as_operator(), name, number)
    say("The receiver accepted the test alert.")


@alert.command("remove")
@name_argument
@number_argument
def remove_channel(name: str, number: int) -> None:
    """Remove a channel.

    Example: monitor alert remove stroop 1
    """
    from monitor.services.experiments import channels

    channels.remove(*as_operator(), name, number)
    say(f"Removed channel {number}.")


@commands.group()
def token() -> None:
    """API tokens. Each opens one experiment, in one role."""


@token.command("create")
@name_argument
@click.option("--role", type=ROLES, required=True)
@click.option("--label", default="", help="What it is for; the audit trail shows it.")
def create_token(name: str, role: str, label: str) -> None:
    """Print a new token. It cannot be shown again.

    Example: monitor token create stroop --role collector --label "Booth 2"
    """
    from monitor.services.people import tokens

    say(tokens.create(*as_operator(), name, role, label))


@token.command("list")
@name_argument
def list_tokens(name: str) -> None:
    """List the tokens and open invitations.

    Example: monitor token list stroop
    """
    from monitor.services.reading.view import open_view

    with open_view(*as_operator(), name) as view:
        for token in view.tokens():
            say(f"{token.id}: {token.kind}, {token.role}, made {token.created_at} {token.label}")


@token.command("revoke")
@name_argument
@number_argument
def revoke_token(name: str, number: int) -> None:
    """Revoke a token or an invitation, by its number.

    Example: monitor token revoke stroop 1
    """
    from monitor.services.people import tokens

    tokens.revoke(*as_operator(), name, number)
    say(f"Revoked token {number}.")


@commands.group()
def member() -> None:
    """People with a role in an experiment."""


@member.command("invite")
@name_argument
@click.argument("email")
@click.option("--role", type=ROLES, required=True)
def invite(name: str, email: str, role: str) -> None:
    """Print an invitation link to pass on. It works once, for seven days.

    Example: monitor member invite stroop assistant@example.org --role collector
    """
    from monitor.services.people import members

    say(members.invite(*as_operator(), name, email, role))


@member.command("list")
@name_argument
def list_members(name: str) -> None:
    """List the members.

    Example: monitor member list stroop
    """
    from monitor.services.reading.view import open_view

    with open_view(*as_operator(), name) as view:
        for member in view.members():
            say(f"{member.email}: {member.role}")


@member.command("set")
@name_argument
@click.argument("email")
@click.option("--role", type=click.Choice([*ROLES.choices, "none"]), required=True, help="none removes the member.")
def set_role(name: str, email: str, role: str) -> None:
    """Change a member's role. Removal or demotion also ends their invitations, tokens and mail.

    Example: monitor member set stroop assistant@example.org --role none
    """
    from monitor.services.people import members

    say(*members.set_role(*as_operator(), name, email, None if role == "none" else role))


@commands.command()
@click.argument("email")
def password(email: str) -> None:
    """Print a link at which someone chooses a password. It confirms their address, so give it to them alone.

    Example: monitor password researcher@example.org
    """
    from monitor.services.people import accounts

    context, operator = as_operator()
    say(accounts.reset_link(context, operator, email))
    notes = accounts.reset_would_end(context, operator, email)
    if notes:
        say("Using the link ends the address's unconfirmed passwords, and what was made with them.", *notes, aside=True)


@commands.command()
def link() -> None:
    """Print a new one-time sign-in link for the operator.

    Example: monitor link
    """
    from monitor.services.people import accounts

    say(accounts.operator_link(*as_operator()))
