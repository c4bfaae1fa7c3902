package azure

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const redacted = "(redacted)"

// credentialShapes matches the secrets that can be recognised by their form: a URL's user and password, a JWT, and a
// private key.
var credentialShapes = regexp.MustCompile(`(://)[^\s/@:]*:[^\s/]*(@)` +
	`|eyJ[\w-]{8,}\.[\w-]+\.[\w-]*` +
	`|(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$))`)

var urlPassword = regexp.MustCompile(`^(?:\w+://)?[^/@:]*:([^/]+)@`)

// Concealing returns a client that also redacts the given values in Azure's errors, which can quote this request or an
// earlier one. secrets is called only when there is an error.
func (c *Client) Concealing(secrets func() []string) *Client {
	concealing := *c
	concealing.secrets = append(slices.Clip(c.secrets), secrets)
	return &concealing
}

// Conceal returns an error's body without the secrets that the client knows or can recognise.
func (c *Client) Conceal(body ErrorBody) ErrorBody {
	var known []string
	for _, secrets := range c.secrets {
		for _, secret := range secrets() {
			known = append(known, spellings(secret)...)
		}
	}
	// The longest secret is replaced first. Otherwise a secret that begins with another would keep its end.
	slices.SortFunc(known, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range known {
		if secret != "" {
			pairs = append(pairs, secret, redacted)
		}
	}
	return conceal(body, strings.NewReplacer(pairs...))
}

func conceal(body ErrorBody, known *strings.Replacer) ErrorBody {
	message := credentialShapes.ReplaceAllString(known.Replace(body.Message), "${1}"+redacted+"${2}")
	concealed := ErrorBody{Code: body.Code, Message: message}
	for _, detail := range body.Details {
		concealed.Details = append(concealed.Details, conceal(detail, known))
	}
	return concealed
}

// spellings lists the forms in which Azure may quote a secret. If the secret is a URL, Azure may quote its password
// alone.
func spellings(secret string) []string {
	plain := []string{secret, strings.TrimSpace(secret)}
	if match := urlPassword.FindStringSubmatch(secret); match != nil {
		decoded, _ := url.PathUnescape(match[1])
		plain = append(plain, match[1], decoded)
	}
	var all []string
	for _, text := range plain {
		all = append(all, text, inJSON(text, true), inJSON(text, false), url.QueryEscape(text), url.PathEscape(text),
			base64.StdEncoding.EncodeToString([]byte(text)))
	}
	return all
}

func inJSON(text string, escapeHTML bool) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(text) // A string always encodes.
	return strings.TrimSuffix(strings.TrimPrefix(quoted.String(), `"`), "\"\n")
}
