package generate_test

import (
	"context"
	"errors"
	"runtime"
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
	return template.Render(ctx, user("{{ 7 }}"), map[string]any{"brief": true, "limits": []any{3.0, 0.5}})
}

func TestTemplatesRenderAsInJinja(t *testing.T) {
	for source, want := range map[string]string{
		"{{ bos_token }}{{ messages[0].content }}{{ brief }}\n":                                                              "<s>{{ 7 }}True",
		"  {% for i in range(2) %}\n  {{ i }}\n  {% endfor %}\nend":                                                          "  0\n  1\nend",
		"{% for i in range(5, 0, -2) -%}  \n {{- i -}} , {%- endfor %}":                                                      "5,3,1,",
		"{% if brief %}a: {{ 1 }}{%- endif -%}{{ 2 }} b":                                                                     "a: 12 b",
		`{% raw %}{{ "\n' }}{% endraw %}`:                                                                                    `{{ "\n' }}`,
		"{% for i in [] %}a{% else %}b{% endfor %}":                                                                          "b",
		"{% macro f(x) -%} [{{ x }}] {%- endmacro %}{{ f('%}') }}{{ f(\"}}\") }}":                                            "[%}][}}]",
		"{% set n = namespace(a=1) %}{% set n.a = n.a + 1 if brief else 0 %}{{n.a}}":                                         "2",
		"{{ '{}-{{{1}}}{n}'.format('{1}', 2, n=[3]) }}":                                                                      "{1}-{2}[3]",
		"{{ (2 * 3) ~ '' is string }}|{{ 'a' 'b' + 'c' | upper }}|{{ -1 | abs }}|{{ 2 is eq 2 and 1 not in (2, 3) }}":        "6True|abC|1|True",
		"{{ 'abcd'[1:] }} {{ 'abcd'[::-1] }} {{ [1, 2, 3][:99999999999] }} {{ [[5]].0[0] }} {{ {'a': {'b': 1} } | tojson }}": `bcd dcba [1, 2, 3] 5 {"a": {"b": 1}}`,
		"{% macro f(a, b=[1, 2]) %}{{ b | join(a) }}{{ caller(4) }}{% endmacro %}{% call(x) f('+') %}={{ x }}{% endcall %}":  "1+2=4",
		"{% filter replace('a', 'b') | upper %}aa{% endfilter %}{% set x | trim %} c {% endset %}{{ x }}":                    "BBc",
		"{% set a, b = 'x y'.split() %}{% for k, v in {a: b}.items() %}{{ k }}{{ v }}{% endfor %}":                           "xy",
		"{% for m in messages if m.role != 'system' %}{{ m['role'] }}{{ loop.last }}{% break %}{% endfor %}":                 "userTrue",
		"{{ none }} {{ 'a' ~ none }} {{ none | trim }} {{ 4 / 2 }} {{ 1234567.5 }} {{ 0.00001 }}|{{ missing }}":              "None aNone None 2.0 1234567.5 1e-05|",
		"{{ limits[0] }} {{ limits[1] }}":                                                                                    "3 0.5",
		"{% set x %}a=b{% endset %}{{ x }}{# it's {{ #}":                                                                     "a=b",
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
		"{{ ['a '] | map('trim') | join }}":                                                           "map is given a filter",
		"a {{ b":                                                                                      "does not end",
		"{% for %}":                                                                                   "chat template",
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

func TestNoExpressionEscapesTheBounds(t *testing.T) {
	const (
		large = "{% set s = 'x' * 4000000 %}{% set l = range(99999) %}"
		cycle = "{% set c = [] %}{% set _ = c.append(c) %}{% set n = namespace(c=c) %}"
	)
	shared := "{% set c = [1] %}" + strings.Repeat("{% set c = [c, c] %}", 60) + "{% set n = namespace() %}{% set n.c = c %}"
	tests := map[string]string{
		"{{ " + strings.Repeat("(", 99999) + " }}":                          "at most 200 deep",
		"{{ a" + strings.Repeat(".b", 99999) + " }}":                        "at most 200 deep",
		"{{ " + strings.Repeat("- ", 9999) + "1 }}":                         "at most 200 deep",
		strings.Repeat("{% if a %}", 9999):                                  "nest more than 64",
		"{% macro f(a=f()) %}{% endmacro %}{{ f() }}":                       "nest more than 64",
		"{% macro f(a) %}{{ a | f }}{% endmacro %}{{ 1 | f }}":              "nest more than 64",
		"{% macro f() %}{% call f() %}{% endcall %}{% endmacro %}{{ f() }}": "nest more than 64",
		"{% set __begin = dict %}":                                          "does not start with __",
		large + "{% set r = s.replace %}{{ r('x', s) }}":                    "apart from its value",
		large + "{% for i in l %}{% set _ = l.append(s ~ i) %}{% endfor %}": "in all",
		large + strings.Repeat("{% set a = s ~ 1 %}", 999):                  "in all",
		"{{ '{:999999999999}'.format(1) }}":                                 "a format has the field",
	}
	for _, expression := range strings.Split(`'x' * 99999999999;s + s + s + s + s;s ~ s ~ s ~ s ~ s;s.replace('x', s);s | replace('', s);l | replace(1, s);`+
		`l | join(s);l | join(d=s);'a\nb' | indent(99999999999);'a\nb' | indent(width='99999999999');l | tojson(indent=9999999);`+
		`l | tojson(separators=[s, s]);('{0}' * 99).format(s);s | list;s.split('x');s.split('');l | select('eq', s);(l + [s]) | max;s.strip('é' ~ s);`+
		`l | map(attribute='a', default=s) | string;[s, s, s, s, s] | string`, ";") {
		tests[large+"{% if "+expression+" %}{% endif %}"] = "more than 16777216 bytes"
	}
	tests[large+"{% for c in s %}{% endfor %}"] = "more than 16777216 bytes"
	for _, use := range strings.Split(`c;c == c;c in [c];c is eq(c);c | tojson;c ~ '';{c: 1};n[c];c();n.c();raise_exception(c);'a'.find(c);n.get(c)`, ";") {
		tests[cycle+"{{ "+use+" }}"], tests[shared+"{{ "+use+" }}"] = "more than 16777216 bytes", "more than 16777216 bytes"
	}
	for source, want := range tests {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := render(t.Context(), source)
		runtime.ReadMemStats(&after)
		timedOut := err != nil && strings.Contains(err.Error(), "runs for more than") // as on a busy machine
		if made := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), want) && !timedOut || made > 400<<20 {
			t.Errorf("%q: got %v after %d bytes, want %q", source[max(0, len(source)-80):], err, made, want)
		}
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
