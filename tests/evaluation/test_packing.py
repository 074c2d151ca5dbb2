from evaluation.episode import Episode, Message
from evaluation.packing import PackedEpisode, pack_episode

EPISODE = Episode("a", [Message("user", "Grüße " * 9)], policy="Be brief.")


def test_a_packed_episode_unpacks_unchanged():
    assert pack_episode(EPISODE).unpack_episode() == EPISODE


def test_content_compressed_by_python_zstandard_unpacks():
    content = bytes.fromhex(
        "28b52ffd20874d02007204101aa035e9f32a140087904b617752edd92c03bd051c233a5e0a60e08c6007"
        "05b44053c27732cdcfaab87c1751d4e71a08b1c9775393afe1c6d4c4cfe8bb385e01010043279528"
    )
    assert PackedEpisode(content, b'["Be brief.",[]]').unpack_episode() == EPISODE
