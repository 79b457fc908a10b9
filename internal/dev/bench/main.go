// Command bench measures the built producer on real PostgreSQL and Kafka, beside a bare read and its peers,
// and prints the results as Markdown. It knows the product only as a user does: config, output and state folder.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

type section struct {
	name string
	run  func(*trial)
}

var sections = []section{
	{"core", core},
	{"peers", againstPeers},
	{"windows", windows},
	{"changed", changedRows},
	{"link", slowLink},
	{"masks", masksAndKeyless},
	{"files", files},
	{"workbooks", workbooks},
	{"mirror", mirror},
	{"groups", groups},
	{"repair", repair},
	{"hana", hana},
	{"split", split},
	{"mariadb", mariaDB},
	{"s3", bucket},
	{"history", history},
	{"memory", memory},
	{"scale", scale},
	{"values", largeValues},
	{"long", long},
	{"shapes", shapes},
}

func main() {
	s := &site{built: map[string]bool{}}
	flag.StringVar(&s.producer, "producer", "bin/producer", "the binary to measure")
	flag.StringVar(&s.older, "older", "", "an older binary for the section mirror to compare with")
	flag.Int64Var(&s.rows, "rows", 5_000_000, "rows in the main tables; the others scale with it")
	flag.IntVar(&s.rounds, "rounds", 3, "how often each case is measured")
	only := flag.String("only", "", "section names, joined by commas (default all)")
	chart := flag.String("chart", "", "an SVG `file` to draw the headline ratios in")
	flag.Parse()
	log.SetFlags(log.Ltime)
	if err := run(s, *only, *chart); err != nil {
		log.Fatal(err)
	}
}

func run(s *site, only, chart string) error {
	if s.rows < 10_000 || s.rounds < 1 {
		return errors.New("give at least 10000 rows and 1 round")
	}
	chosen, err := choose(only)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer s.close()
	if err := s.open(ctx); err != nil {
		return err
	}
	fmt.Println(s.describe(ctx))

	var all report
	var failed error
	for _, section := range chosen {
		t := &trial{site: s}
		t.ctx, t.fail = context.WithCancelCause(ctx)
		section.run(t)
		fmt.Printf("\n## %s\n\n%s", section.name, &t.report)
		if err := context.Cause(t.ctx); err != nil {
			fmt.Printf("\n**Not finished:** %v\n", err)
			failed = errors.Join(failed, fmt.Errorf("%s: %w", section.name, err))
		}
		t.fail(nil)
		all.join(&t.report)
		if ctx.Err() != nil {
			break
		}
	}
	if len(chosen) > 1 {
		fmt.Printf("\n## All sections\n\n%s", &all)
	}
	if chart != "" && failed == nil {
		return all.draw(chart, s.rows)
	}
	return failed
}

func choose(only string) ([]section, error) {
	if only == "" {
		return sections, nil
	}
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	var chosen []section
	for name := range strings.SplitSeq(only, ",") {
		i := slices.Index(names, strings.TrimSpace(name))
		if i < 0 {
			return nil, fmt.Errorf("no section %q; choose from %s", name, strings.Join(names, ", "))
		}
		chosen = append(chosen, sections[i])
	}
	return chosen, nil
}
