package main

import (
	"github.com/spf13/cobra"

	"github.com/cached/cached/client"
	"github.com/cached/cached/internal/render"
)

func statsCommand() *cobra.Command {
	var address string
	var asJSON bool
	command := &cobra.Command{
		Use:   "stats",
		Short: "Show a daemon's memory, hits and store requests",
		Args:  cobra.NoArgs,
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	addDaemonFlag(command, &address, "the default socket")

	command.RunE = func(command *cobra.Command, _ []string) error {
		connection, err := client.New(address)
		if err != nil {
			return err
		}
		defer connection.Close()
		stats, err := connection.Stats(command.Context())
		if err != nil {
			return err
		}
		if asJSON {
			return render.JSON(command.OutOrStdout(), stats)
		}
		return render.Stats(command.OutOrStdout(), stats)
	}
	return command
}
