"""Checks the server at the address given, which TestWithOpenAIsClient starts, with OpenAI's client."""

import sys
import unittest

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
        self.assertEqual([model.id for model in CLIENT.models.list()], ["judge", "pets"])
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


if __name__ == "__main__":
    unittest.main()
