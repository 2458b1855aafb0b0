"""Creates the `ApiService` from the settings, for the server and the command line."""

import os
from pathlib import Path

from pydantic.alias_generators import to_snake

from rollproof.core.errors import Refusal
from rollproof.core.models import House
from rollproof.core.validation import validate
from rollproof.registry.rulebook import Rulebook, installed
from rollproof.sessions.management_models import build_house_rules_model
from rollproof_service.api.service import ApiService
from rollproof_service.keys.keyring import load_keyring
from rollproof_service.settings import PREFIX, SettingError, Settings
from rollproof_service.stores.factory import create_store
from rollproof_service.stores.protocol import Store
from rollproof_service.text_decoding import decode_text


def create_api_service(
    settings: Settings, rulebook: Rulebook | None = None, store: Store | None = None
) -> ApiService:
    """Return a service for `settings`, or raise `SettingError` if it cannot be configured.

    `rulebook` defaults to the installed rule systems, and `store` to the one that `settings` names.
    """
    rulebook, keyring = rulebook or installed(), load_keyring(settings)
    store, has_webhooks = store or create_store(settings), settings.webhook_url is not None
    return ApiService(rulebook, store, keyring, load_server_house_rules(rulebook), has_webhooks)


def load_server_house_rules(rulebook: Rulebook) -> House:
    """Return the text of each of `rulebook`'s house rules that has a configured file.

    Raises `SettingError` if a file is unreadable or invalid.
    """
    house_rules = {}
    for name, rule in rulebook.house_rules.items():
        setting = to_snake(name)
        if path := os.environ.get(PREFIX + setting.upper()):
            try:
                text = decode_text(Path(path).expanduser().read_bytes())
                validate(build_house_rules_model(rulebook), {name: text})
                rule.read(text)
            except (OSError, Refusal) as error:
                raise SettingError(setting, getattr(error, "strerror", error)) from None
            house_rules[name] = text
    return house_rules
