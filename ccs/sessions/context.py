"""What a command, a tick, a hook or a job works with. Each makes one, and hands it down."""

import threading
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING

from ccs.core.settings import Settings
from ccs.store.ledger import Ledger

if TYPE_CHECKING:  # a hook needs none of these, so they are imported at their first use
    from ccs.sessions.callers import Caller
    from ccs.sessions.model import Snapshot
    from ccs.system.tmux import Tmux

VIEW_TIMEOUT = 2  # seconds; a listing does without a ledger that stays locked


class Context:
    def __init__(self, settings: Settings, ledger_timeout: float = 10) -> None:
        self.settings = settings
        self.ledger_timeout = ledger_timeout  # seconds to wait for another writer
        self._of_thread = threading.local()

    @property
    def ledger(self) -> Ledger:
        """This thread's ledger, which opens its file at the first query."""
        if not hasattr(self._of_thread, "ledger"):
            self._of_thread.ledger = Ledger(self.settings.state_dir, self.ledger_timeout)
        ledger: Ledger = self._of_thread.ledger
        return ledger

    @cached_property
    def tmux(self) -> "Tmux":
        from ccs.system.tmux import Tmux

        return Tmux(self.settings)

    @cached_property
    def caller(self) -> "Caller":
        from ccs.sessions import callers

        return callers.identify(self)

    def snapshot(self, observed: "Snapshot | None" = None, *, closed_too: bool = True) -> "Snapshot":
        """Every session, with the ledger brought up to date. For whoever is about to act.

        Give what was just `observed` to save a second look at tmux.
        """
        from ccs.sessions import snapshot

        observed = observed or snapshot.observe(self.tmux)
        return snapshot.reconciled(self.settings, self.ledger, observed, closed_too=closed_too)

    def view(self) -> "Snapshot":
        """The sessions that are in tmux. It writes nothing, and only warns of an unreadable ledger."""
        from ccs.sessions import snapshot

        # A connection of its own, so that a `top` which is left open notices a ledger that was replaced.
        timeout = min(self.ledger_timeout, VIEW_TIMEOUT)
        with closing(Ledger(self.settings.state_dir, timeout, repair=False)) as ledger:
            return snapshot.read_only(self.settings, ledger, snapshot.observe(self.tmux))

    def view_without_ledger(self) -> "Snapshot":
        """What runs, with only the hub judged. For a rescue, which no ledger may hold up."""
        from ccs.sessions import snapshot

        return snapshot.without_ledger(self.settings, snapshot.observe(self.tmux))
