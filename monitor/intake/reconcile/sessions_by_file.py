"""With `sessions = true` and no `session_by`, each file is a session, unless it holds the rows of a stored one."""

from monitor.intake.reconcile.comparing import BEYOND_CHANCE, Relation
from monitor.intake.reconcile.findings import Change
from monitor.intake.reconcile.matching import missing_from
from monitor.intake.reconcile.pieces import Piece
from monitor.intake.reconcile.sessions import Sessions, has_its_name
from monitor.intake.records import Session, length
from monitor.intake.uploads import UNNAMED

_NAME_THE_SESSION = (
    'Name the column that tells sessions apart, such as the day or "@file", as `session_by` under [data]. Then send all'
    " the files again."
)


class SessionsByFile(Sessions):
    def fail(self, piece: Piece) -> None:
        failing = piece.failing_trials()
        named = self._named_like(failing)
        others = [slot for slot in self._of_its_task(self._slots, failing) if slot not in named]
        found = [slot for slot in others if self._has_come_to_fail(slot, piece)]
        if found and not self._is_beyond_chance(found, failing, piece):
            return
        if named or found:
            self._drop_as_failing(named + found, piece)

    def _place(self, sent: Session, piece: Piece) -> list[int]:
        named = self._named_like(sent)
        if named and self._lay_over(named, sent, piece) in (Relation.SAME, Relation.OLDER):
            return named

        # Find the sessions that it holds whole, and those that it holds with changes.
        held = []
        changed = []
        for slot in self._with_a_value_of(piece, besides=named):
            relation = self._compare.relation(self._slots[slot], sent, piece)
            if relation in (Relation.SAME, Relation.GROWN) or self._has_come_to_fail(slot, piece):
                held.append(slot)
            elif relation is Relation.OLDER and not named:
                return self._as_an_older_copy(slot, sent, piece)
            elif relation is Relation.OTHER and self._compare.is_an_edit(self._slots[slot], sent):
                changed.append(slot)
        taken = sorted(held + changed)
        if not taken:
            return named
        if changed or self._is_beyond_chance(taken, sent, piece):
            self._lay_over(taken, sent, piece)
        taken = [slot for slot in taken if slot in self._slots]
        if named:  # it is there already, under its own name
            self._replace([*taken, *named], sent)
            return taken[:1]
        return taken

    def _named_like(self, sent: Session) -> list[int]:
        slots = [slot for slot, session in self._slots.items() if session["file"] == sent["file"] != UNNAMED]
        return self._of_its_task(slots, sent)

    def _with_a_value_of(self, piece: Piece, besides: list[int]) -> list[int]:
        """List the sessions that have any measured value in common with the piece, which is quick to tell."""
        [sent] = piece.record["trials"]
        slots = self._of_its_task([slot for slot in self._slots if slot not in besides], sent)
        if not slots:
            return []
        values = self._compare.measured_values(sent)
        if sent.get("dropped"):
            values |= self._compare.measured_values(piece.failing_trials())
        return [slot for slot in slots if not values.isdisjoint(self._compare.measured_values(self._slots[slot]))]

    def _has_come_to_fail(self, slot: int, piece: Piece) -> bool:
        """Say whether the piece has all of a session's rows, some or all of them among those that fail `where`."""
        stored = self._slots[slot]
        now_failing = self._compare.count_now_failing(stored, piece) if len(piece.rows) >= length(stored) else 0
        if not now_failing or "filtered" in piece.record:
            return now_failing == length(stored)
        old, new = self._compare.rows([stored, *piece.record["trials"]])
        return len(missing_from(new, old)) == now_failing

    def _as_an_older_copy(self, slot: int, sent: Session, piece: Piece) -> list[int]:
        stored = self._slots[slot]
        if has_its_name(stored, sent) or self._compare.is_telling(sent, stored):
            self._lay_over([slot], sent, piece)
        else:
            self._could_be_chance(piece)
        return [slot]

    def _is_beyond_chance(self, slots: list[int], sent: Session, piece: Piece) -> bool:
        """Say whether the piece surely holds these sessions. If it may not, the batch is refused."""
        stored = self._joined(slots)
        is_all_there = length(stored) <= len(piece.rows)
        if len(piece.passing_rows) < len(piece.rows) and self._compare.count_now_failing(stored, piece):
            is_telling = len(self._compare.measured_values(stored)) >= BEYOND_CHANCE
        else:
            old, new = self._compare.rows([stored, sent])
            is_all_there = not missing_from(new, old)
            is_telling = self._compare.is_telling(stored, sent)
        if is_all_there and (is_telling or has_its_name(stored, sent)):
            return True
        self._could_be_chance(piece)
        return False

    def _could_be_chance(self, piece: Piece) -> None:
        complaint = "this could be a new session, or the same values as a stored one sent again."
        self._findings.conflicts.append(Change(piece, complaint, _NAME_THE_SESSION))
