import pytest

import synrank
from synrank.core.errors import ConflictError, InvalidInputError

GROUPS = {"一种 水果 味道 甜": "苹果 香蕉 葡萄 西瓜 橘子 桃子", "一种 交通 工具 运输": "汽车 火车 飞机 轮船 地铁 卡车"}


@pytest.mark.parametrize(("separator", "encoding"), [("\t", "utf-8"), (",", "gbk")])
def test_from_definitions(tmp_path, separator, encoding):
    rows = [f"{word}{separator}{definition}" for definition, words in GROUPS.items() for word in words.split()]
    (tmp_path / "words.csv").write_text("\n".join([f"词{separator}释义", *rows]), encoding)
    client = synrank.Client(home=tmp_path)
    assert client.build_space(definitions=tmp_path / "words.csv", eigenvectors=2) == 12
    reopened = synrank.Client(home=tmp_path)
    assert reopened.compare("苹果", "香蕉 葡萄", "space").score > reopened.compare("苹果", "汽车 火车", "space").score


def test_build_space_from_index_documents(client, create_index, sample):
    index = create_index(*sample)
    with pytest.raises(ConflictError, match=f"synrank space {index.name}"):
        index.search("absent", method="space")
    client.build_space(index.name)
    related_score, unrelated_score = (
        client.compare("感冒", word, "space", index=index.name).score for word in ("发烧", "股票")
    )
    assert related_score > unrelated_score + 0.2


def test_too_few_words(client, create_index):
    with pytest.raises(InvalidInputError, match="at least 10 words"):
        client.build_space(create_index("one document").name)
