package main

import (
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cached/cached/internal/daemon"
)

func serveCommand() *cobra.Command {
	config := daemon.Config{Memory: defaultMemory}
	var tokenFile string
	command := &cobra.Command{
		Use:   "serve --root PATH_OR_URL ...",
		Short: "Run the daemon",
		Example: `  cached serve --root s3://lake --root /data --memory 8GiB
  cached serve --root s3://lake --http 0.0.0.0:7420 --token-file /etc/cached/token`,
		Args: cobra.NoArgs,
	}
	flags := command.Flags()
	flags.StringArrayVar(&config.Store.Roots, "root", nil, "serve what lies under this `PATH_OR_URL`; required, and may be repeated")
	flags.Var((*byteSize)(&config.Memory), "memory", "the budget for cached data and work in progress")
	flags.DurationVar(&config.Store.TrustFor, "trust-for", 0, "after checking a file's version, trust it this long (default 0s)")
	flags.StringVar(&tokenFile, "token-file", "", "demand the token in this `FILE` on TCP; required beyond loopback")
	addListenerFlags(command, &config)

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if len(config.Store.Roots) == 0 {
			return usagef("at least one --root is required: the daemon serves only what lies under its roots")
		}
		if config.Store.TrustFor < 0 {
			return usagef("--trust-for cannot be negative")
		}
		if flags.Changed("token-file") {
			if config.Token, err = readToken(tokenFile); err != nil {
				return err
			}
		}
		config.Logger = slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
		slog.SetDefault(config.Logger)

		// The Go runtime has already raised the soft descriptor limit to the hard one.
		running, err := daemon.Start(config)
		if err != nil {
			return err
		}
		<-command.Context().Done()
		return running.Close()
	}
	return command
}

func readToken(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the token: %w", err)
	}
	token := strings.TrimSpace(string(content))
	if token == "" || strings.ContainsAny(token, "\r\n") {
		return "", fmt.Errorf("the token file %s must hold one line that is not empty", path)
	}
	return token, nil
}
