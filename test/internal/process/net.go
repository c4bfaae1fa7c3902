package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// Loopback is the address on which the sandbox listens.
const Loopback = "127.0.0.1"

var handedOut sync.Map

// Address returns the loopback address with this port.
func Address(port int) string { return net.JoinHostPort(Loopback, strconv.Itoa(port)) }

// Listen listens on a loopback port; 0 picks any.
func Listen(ctx context.Context, port int) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", Address(port))
}

// FreePort returns a port for a process to listen on. It lies below the range that the kernel gives to outgoing
// connections, which could otherwise take it first.
func FreePort(ctx context.Context) (int, error) {
	const lowest, count, attempts = 12000, 20000, 1000
	for range attempts {
		port := lowest + rand.IntN(count)
		if _, taken := handedOut.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := Listen(ctx, port); err == nil {
			return port, listener.Close()
		}
	}
	return 0, errors.New("found no free port on loopback")
}

// Get returns the body at a URL, and an error for any status but 200.
func Get(ctx context.Context, client *http.Client, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return body, err
}

// Answers returns a check, for Await, that the URL answers 200.
func Answers(client *http.Client, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := Get(ctx, client, url)
		return err
	}
}
