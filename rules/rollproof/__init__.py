"""Rollproof's rules, dice, odds and receipts, as a pure and typed library.

>>> from rollproof import Combatant, HitInput, ScriptedDice, play
>>> fighter = Combatant(character_class="FIGHTER", level=7)
>>> play(HitInput(combatant=fighter, character="Belorgt"), ScriptedDice([3])).summary
'Belorgt rolls 3 on a d8, needing 6: wounded, now a d6 needing 4.'
"""

# ruff: noqa: F403

import typing as _typing
from types import ModuleType as _ModuleType

from rollproof.dice.probability.markov_chains import Repeat as Repeat
from rollproof.dice.probability.markov_chains import repeat as repeat
from rollproof.dice.probability.roll_enumeration import Chances as Chances
from rollproof.dice.probability.roll_enumeration import chances as chances
from rollproof.dice.sources import ScriptedDice as ScriptedDice
from rollproof.dice.sources import SeededDice as SeededDice
from rollproof.dice.sources import ServerDice as ServerDice
from rollproof.dice.system import *
from rollproof.games.play_energy_mind.system import *
from rollproof.games.power_die.system import *
from rollproof.games.sheets.system import *
from rollproof.games.supplies.system import *
from rollproof.games.usage_dice.system import *
from rollproof.plugin_api import *
from rollproof.receipts.log_verifier import verify_log as verify_log
from rollproof.receipts.reports import Check as Check
from rollproof.receipts.reports import Verification as Verification
from rollproof.receipts.signing import KeySet as KeySet
from rollproof.receipts.signing import SigningKey as SigningKey
from rollproof.receipts.verifier import verify_receipt as verify_receipt
from rollproof.registry.rulebook import ACTIONS as ACTIONS
from rollproof.registry.rulebook import Rulebook as Rulebook
from rollproof.registry.rulebook import derived_odds as derived_odds
from rollproof.registry.rulebook import installed as installed
from rollproof.registry.rulebook import play as play
from rollproof.testing import check_system as check_system

if not _typing.TYPE_CHECKING:  # Type checkers cannot evaluate this, and use the imports.
    __all__ = [
        name
        for name, value in sorted(globals().items())
        if not name.startswith("_") and not isinstance(value, _ModuleType)
    ]
