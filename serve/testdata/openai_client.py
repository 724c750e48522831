"""Checks the server at the address given, which TestWithOpenAIsClient starts, with OpenAI's client."""

import sys
import unittest
from typing import Literal

import openai

CLIENT = openai.OpenAI(base_url=f"http://{sys.argv.pop()}/v1", api_key="none", max_retries=0)


class Routes(unittest.TestCase):
    def test_the_client_decodes_the_base64_that_it_asks_for(self) -> None:
        raw = CLIENT.embeddings.with_raw_response.create(model="pets", input=["cat", "dog"])
        self.assertIn("AACAPwAAAAA=", raw.text)
        response = raw.parse()
        self.assertEqual([(row.index, row.embedding) for row in response.data], [(0, [1, 0]), (1, [0, 1])])
        self.assertEqual((response.model, response.usage.prompt_tokens, response.usage.total_tokens), ("pets", 6, 6))

    def test_floats(self) -> None:
        response = CLIENT.embeddings.create(model="pets", input="Cats sit", encoding_format="float")
        self.assertEqual(response.data[0].embedding, [0.6, 0.8])

    def test_dimensions(self) -> None:
        self.assertEqual(CLIENT.embeddings.create(model="pets", input="Cats sit", dimensions=1).data[0].embedding, [1])

    def test_the_most_texts_arrive_compressed(self) -> None:
        raw = CLIENT.embeddings.with_raw_response.create(model="pets", input=["cat", "dog dog"] * 1024)
        self.assertEqual(raw.headers["Content-Encoding"], "gzip")
        self.assertEqual([row.embedding for row in raw.parse().data], [[1, 0], [0, 1]] * 1024)

    def test_models(self) -> None:
        self.assertEqual([model.id for model in CLIENT.models.list()], ["abc", "judge", "pets"])
        self.assertEqual(CLIENT.models.retrieve("acme/pets").id, "pets")

    def test_rerank(self) -> None:
        response = CLIENT.post("/rerank", cast_to=dict[str, object], body={"query": "cat", "documents": ["dog", "cat"], "top_n": 1})
        self.assertEqual(response["results"], [{"index": 1, "relevance_score": 0.7310586}])

    def test_errors(self) -> None:
        with self.assertRaisesRegex(openai.NotFoundError, "there is no model"):
            CLIENT.embeddings.create(model="absent", input="cat")
        with self.assertRaises(openai.BadRequestError) as caught:
            CLIENT.embeddings.create(model="pets", input="cat " * 9, extra_body={"truncate": False})
        self.assertEqual(caught.exception.type, "invalid_request_error")


class Pet(openai.BaseModel):
    kind: Literal["cat", "dog"]
    tame: bool


class Completions(unittest.TestCase):
    def test_a_completion(self) -> None:
        response = CLIENT.completions.create(model="abc", prompt="a", max_tokens=3)
        assert response.usage
        self.assertEqual((response.choices[0].text, response.choices[0].finish_reason, response.usage.total_tokens), ("bcd", "length", 4))

    def test_a_streamed_chat(self) -> None:
        with CLIENT.chat.completions.stream(
            model="abc", messages=[{"role": "user", "content": "hi"}], logprobs=True, stream_options={"include_usage": True}
        ) as stream:
            response = stream.get_final_completion()
        choice = response.choices[0]
        assert response.usage and choice.logprobs and choice.logprobs.content
        self.assertEqual((choice.message.role, choice.message.content, choice.finish_reason), ("assistant", "xyz", "stop"))
        self.assertEqual([entry.token for entry in choice.logprobs.content], ["x", "y", "z", ""])
        self.assertEqual(response.usage.completion_tokens, 4)

    def test_a_parsed_answer(self) -> None:
        response = CLIENT.chat.completions.parse(
            model="abc", messages=[{"role": "user", "content": "hi"}], response_format=Pet, logit_bias={str(ord("d")): 9, str(ord("t")): 9}
        )
        self.assertEqual(response.choices[0].message.parsed, Pet(kind="dog", tame=True))

    def test_what_is_not_supported(self) -> None:
        with self.assertRaisesRegex(openai.BadRequestError, "not supported"):
            CLIENT.completions.create(model="abc", prompt="a", n=2, stream=True)


if __name__ == "__main__":
    unittest.main()
