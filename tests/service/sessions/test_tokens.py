"""The owner can retrieve the session's viewer and player tokens."""


def get_tokens(driver):
    response = driver.server.post_ok("session-tokens", driver.owner, id=driver.id)
    return response["viewerToken"], {
        player["name"]: player["token"] for player in response["players"]
    }


def test_returns_current_tokens(driver):
    first, second = driver.invite("first"), driver.invite("second")
    assert get_tokens(driver) == (driver.viewer, {"first": first, "second": second})
    assert driver.get_state()["sequence"] == 2

    driver.perform("revoke-player", {"name": "first"})
    assert get_tokens(driver)[1] == {"second": second}
    new_token = driver.invite("first")
    assert get_tokens(driver)[1]["first"] == new_token != first


def test_rotated_tokens_are_not_returned(driver):
    driver.invite("first")
    driver.perform("rotate-token", {"role": "VIEWER"})
    assert get_tokens(driver)[0] is None

    rotated = driver.perform("rotate-token", {"role": "OWNER"})
    driver.owner = rotated["token"]
    assert get_tokens(driver) == (rotated["viewerToken"], {})
