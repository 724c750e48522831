package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const (
	maxPageBytes = 32 << 20
	maxPages     = 1000
	maxRedirects = 10
)

// RoundTrip adds the token to each request for the endpoint itself. As a header of the first request, it
// would follow a redirect to a subdomain or to another port.
func (g *getter) RoundTrip(r *http.Request) (*http.Response, error) {
	if g.token != "" && r.URL.Scheme == g.hub.Scheme && strings.EqualFold(r.URL.Host, g.hub.Host) {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+g.token)
	}
	return cmp.Or(g.transport, http.DefaultTransport).RoundTrip(r)
}

func (g *getter) checkRedirect(r *http.Request, earlier []*http.Request) error {
	if g.hub.Scheme == "https" && r.URL.Scheme != "https" || len(earlier) >= maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// get returns a response that is a success. It fails, as do reads of its body, once nothing arrives for a while.
func (g *getter) get(ctx context.Context, address string, header http.Header) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	body := &watchedBody{ReadCloser: http.NoBody, cancel: cancel, stall: g.stall}
	body.timer = time.AfterFunc(g.stall, func() { cancel(fmt.Errorf("nothing arrived for %v", g.stall)) })
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.Join(err, body.Close())
	}
	request.Header = header
	request.Header.Set("User-Agent", "tenon")
	web := http.Client{Transport: g, CheckRedirect: g.checkRedirect}
	response, err := web.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		_ = body.Close()
		// The URL is left out, since one that the Hub redirects to holds a signature.
		return nil, transient{fmt.Errorf("%s does not answer: %w", g.hub.Host, failure.Err)}
	}
	body.ReadCloser = response.Body
	response.Body = body
	if response.StatusCode/100 != 2 {
		_ = body.Close()
		return nil, g.errorOf(response)
	}
	return response, nil
}

func (g *getter) errorOf(response *http.Response) error {
	status := response.StatusCode
	switch code := response.Header.Get("X-Error-Code"); {
	case code == "GatedRepo":
		return fmt.Errorf("%w: the model is gated; accept its terms at %s/%s, and set HF_TOKEN", ErrDenied, g.hub.Redacted(), g.name)
	case code == "RevisionNotFound":
		return fmt.Errorf("the revision is %w", ErrNotFound)
	case code == "RepoNotFound", status == http.StatusUnauthorized && g.token == "":
		return fmt.Errorf("the model is %w; if it is private, set HF_TOKEN to a token that may read it", ErrNotFound)
	case status == http.StatusNotFound:
		return fmt.Errorf("%w at %s", ErrNotFound, g.hub.Host)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Errorf("%w (%s); check the model's name and HF_TOKEN", ErrDenied, response.Status)
	case status/100 == 3:
		return fmt.Errorf("%s redirects without end, or from https to http", g.hub.Host)
	}
	err := fmt.Errorf("%s answers %s", g.hub.Host, response.Status)
	if status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
		return transient{err}
	}
	return err
}

// watchedBody keeps a request alive for as long as bytes arrive.
type watchedBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
	timer  *time.Timer
	stall  time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.stall)
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = transient{fmt.Errorf("the download broke off: %w", err)}
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	b.timer.Stop()
	return b.ReadCloser.Close()
}

var nextPage = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="?next"?`)

// getJSON decodes a page, and returns the address of the next or "".
func (g *getter) getJSON(ctx context.Context, address string, into any) (next string, err error) {
	response, err := g.get(ctx, address, http.Header{})
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, maxPageBytes)).Decode(into); err != nil {
		return "", fmt.Errorf("reading the answer of %s: %w", g.hub.Host, err)
	}
	link := nextPage.FindStringSubmatch(response.Header.Get("Link"))
	if link == nil {
		return "", nil
	}
	target, err := response.Request.URL.Parse(link[1])
	if err != nil {
		return "", err
	}
	return target.String(), nil
}

// askCommit returns the commit that the branch or tag stands for.
func (g *getter) askCommit(ctx context.Context) (string, error) {
	var info struct {
		SHA string `json:"sha"`
	}
	address := fmt.Sprintf("%s/api/models/%s/revision/%s", g.hub, g.name, url.PathEscape(g.revision))
	if _, err := g.getJSON(ctx, address, &info); err != nil {
		return "", err
	}
	if !commitPattern.MatchString(info.SHA) {
		return "", fmt.Errorf("%s gives the commit %.50q, want 40 hexadecimal digits", g.hub.Host, info.SHA)
	}
	return info.SHA, nil
}

// listed is a file or a folder, as the Hub describes it.
type listed struct {
	Type, Path, OID, XetHash string
	Size                     int64
	LFS                      struct {
		OID  string
		Size int64
	}
}

func (g *getter) askTree(ctx context.Context) (tree, error) {
	files := tree{}
	address := fmt.Sprintf("%s/api/models/%s/tree/%s?recursive=true", g.hub, g.name, g.commit)
	for range maxPages {
		var page []listed
		next, err := g.getJSON(ctx, address, &page)
		if err != nil {
			return nil, err
		}
		for _, f := range page {
			if f.Type == "file" {
				files[f.Path] = entry{Size: f.Size, GitHash: f.OID, SHA256: f.LFS.OID, LFSSize: f.LFS.Size, XetHash: f.XetHash}
			}
		}
		if next == "" {
			return files, nil
		}
		address = next
	}
	return nil, fmt.Errorf("the list of files has over %d pages", maxPages)
}

// open returns a file's contents from an offset on, or from their start if the server knows no ranges.
func (g *getter) open(ctx context.Context, name string, offset int64) (body io.ReadCloser, start int64, err error) {
	header := http.Header{"Accept-Encoding": {"identity"}}
	if offset > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	escaped := (&url.URL{Path: name}).EscapedPath()
	response, err := g.get(ctx, fmt.Sprintf("%s/%s/resolve/%s/%s", g.hub, g.name, g.commit, escaped), header)
	if err != nil {
		return nil, 0, err
	}
	if response.StatusCode == http.StatusPartialContent {
		start = offset
	}
	return response.Body, start, nil
}
