package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newCheckCommand(file *policyFile) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Validate the policy file, without calling Slurm or a cloud",
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := file.load()
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), p)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is valid: %s\n", file.path, counted(len(p.Groups), "group"))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the policy as JSON, with the defaults filled in")
	return cmd
}
