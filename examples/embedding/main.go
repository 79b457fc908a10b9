// This program publishes the changes in a folder's listing, and prints the topic's
// events. Its arguments are CONFIG FOLDER.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/fulldelta/fulldelta/pipeline"
)

func listing(folder string) pipeline.Source {
	return pipeline.Source{
		Columns: []pipeline.Column{{Name: "name", Type: "string"}, {Name: "size", Type: "long"}},
		Key:     []string{"name"},
		Read: func(_ context.Context, add func(...any) error) error {
			entries, err := os.ReadDir(folder)
			if err != nil {
				return err
			}
			for _, entry := range entries {
				info, err := entry.Info()
				if err != nil {
					return err
				}
				if err := add(entry.Name(), info.Size()); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func run(ctx context.Context, config, folder string) error {
	p, err := pipeline.Open(config, pipeline.Options{Sources: map[string]pipeline.Source{"listing": listing(folder)}})
	if err != nil {
		return err
	}
	defer p.Close()
	if _, err := p.Run(ctx, pipeline.RunOptions{}); err != nil {
		return err
	}
	out := json.NewEncoder(os.Stdout)
	return p.Tail(ctx, pipeline.TailOptions{Table: "files"}, func(e pipeline.Event) error { return out.Encode(e) })
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("the arguments are CONFIG FOLDER")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Print(err)
		os.Exit(pipeline.ExitCode(err))
	}
}
