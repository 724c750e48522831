package generate_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/text/chat"
	"github.com/tenon/tenon/text/texttest"
)

func user(content string) []chat.Message { return []chat.Message{{Role: "user", Content: content}} }

func render(ctx context.Context, source string) (string, error) {
	template, err := chat.Parse(source, map[string]any{"bos_token": "<s>"})
	if err != nil {
		return "", err
	}
	return template.Render(ctx, user("{{ 7 }}"), map[string]any{"brief": true})
}

func TestTemplatesRenderAsInJinja(t *testing.T) {
	for source, want := range map[string]string{
		"{{ bos_token }}{{ messages[0].content }}{{ brief }}\n":                      "<s>{{ 7 }}True",
		"  {% for i in range(2) %}\n  {{ i }}\n  {% endfor %}\nend":                  "  0\n  1\nend",
		"{% for i in range(5, 0, -2) -%}  \n {{- i -}} , {%- endfor %}":              "5,3,1,",
		"{% if brief %}a: {{ 1 }}{%- endif -%}{{ 2 }} b":                             "a: 12 b",
		`{% raw %}{{ "\n' }}{% endraw %}`:                                            `{{ "\n' }}`,
		"{% for i in [] %}a{% else %}b{% endfor %}":                                  "b",
		"{% macro f(x) -%} [{{ x }}] {%- endmacro %}{{ f('%}') }}{{ f(\"}}\") }}":    "[%}][}}]",
		"{% set n = namespace(a=1) %}{% set n.a = n.a + 1 if brief else 0 %}{{n.a}}": "2",
		"{% set x %}a=b{% endset %}{{ x }}{# it's {{ #}":                             "a=b",
	} {
		if got, err := render(t.Context(), source); got != want || err != nil {
			t.Errorf("%q: got %q, %v, want %q", source, got, err, want)
		}
	}
}

func TestTemplatesAreBounded(t *testing.T) {
	for source, want := range map[string]string{
		"{{ range(1000000000) }}":                                                                     "more than 100000 items",
		"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}":                                             "nest more than 64",
		"{% for i in range(99999) %}" + strings.Repeat("x", 9999) + "{% endfor %}":                    "more than 16777216 bytes",
		"{% set n = namespace(s='x') %}{% for i in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}": "more than 16777216 bytes",
		"{{ raise_exception('roles must alternate') }}":                                               "roles must alternate",
		"a {{ b":    "does not end",
		"{% for %}": "chat template",
	} {
		if _, err := render(t.Context(), source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", source, err, want)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := render(ctx, "{% set r = range(99999) %}{% for i in r %}{% for j in r %}{% endfor %}{% endfor %}")
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an endless template: got %v, want the context's error", err)
	}
}

func TestAMessageCannotSpellASpecialToken(t *testing.T) {
	g := open(t, texttest.Generator())
	got, err := g.EncodeChat(t.Context(), []chat.Message{{Role: "<end>", Content: " <turn>x "}}, nil)
	want := []int64{1, '<', 'e', 'n', 'd', '>', ':', '<', 't', 'u', 'r', 'n', '>', 'x', 0, 1, 'w'}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestWhereATemplateIsFound(t *testing.T) {
	bare := texttest.Generator().Without("chat_template.jinja")
	for _, setting := range []string{`"A"`, `[{"name": "tools", "template": "B"}, {"name": "default", "template": "A"}]`} {
		got, err := open(t, bare.With("tokenizer_config.json", `{"chat_template": `+setting+`}`)).EncodeChat(t.Context(), user(""), nil)
		if !cmp.Equal(got, []int64{'A'}) {
			t.Errorf("%s: got %v, %v, want A", setting, got, err)
		}
	}
	if _, err := open(t, bare).EncodeChat(t.Context(), user(""), nil); !errors.Is(err, chat.ErrNoTemplate) {
		t.Errorf("got %v, want ErrNoTemplate", err)
	}
}
