"""The protocol: what is measured, the hypotheses, and when to stop. One model serves TOML, JSON and forms."""

from monitor.designs.shared.hypothesis import Hypothesis
from monitor.protocol.model import Protocol
from monitor.protocol.reading import ProtocolRefused, read_protocol

__all__ = ["Hypothesis", "Protocol", "ProtocolRefused", "read_protocol"]
