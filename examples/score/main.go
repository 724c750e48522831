// Score adds a class and its probability to each row of a table, with a boosted-tree classifier
// from XGBoost, LightGBM or scikit-learn. The table has a header, and the model's features in order.
//
//	go run ./score model.onnx < rows.csv
package main

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: score MODEL < TABLE.csv")
	}
	if err := score(context.Background(), os.Stdout, os.Stdin, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func score(ctx context.Context, w io.Writer, r io.Reader, modelPath string) error {
	model, batchRows, err := open(modelPath)
	if err != nil {
		return err
	}
	defer model.Close()
	if len(model.Inputs()) != 1 || len(model.Outputs()) != 2 {
		return fmt.Errorf("the model takes %v and gives %v, want features in, and labels and probabilities out", model.Inputs(), model.Outputs())
	}
	table, scored := csv.NewReader(r), csv.NewWriter(w)
	header, err := table.Read()
	if err != nil {
		return fmt.Errorf("reading the header: %w", err)
	}
	if err := scored.Write(append(header, "class", "probability")); err != nil {
		return err
	}
	for {
		rows, features, err := readBatch(table, batchRows)
		if err != nil || len(rows) == 0 {
			scored.Flush()
			return cmp.Or(err, scored.Error())
		}
		out, err := model.Run(ctx, tenon.Values{model.Inputs()[0].Name: tensor.Of(features, len(rows), len(header))})
		if err != nil {
			return err
		}
		classes, err := tensor.Data[int64](out[model.Outputs()[0].Name])
		if err != nil {
			return err
		}
		best, err := largest(out[model.Outputs()[1].Name], len(rows))
		if err != nil {
			return err
		}
		for i, row := range rows {
			rows[i] = append(row, fmt.Sprint(classes[i]), fmt.Sprintf("%.4f", best[i]))
		}
		if err := scored.WriteAll(rows); err != nil {
			return err
		}
	}
}

// open also returns how many rows may share a run. Trees take many at once far quicker than one at a
// time, but in some models, such as dynamically quantised ones, a row would move the others of its batch.
func open(path string) (model *tenon.Model, batchRows int, err error) {
	model, err = tenon.Open(path, tenon.Batchable())
	if err == nil {
		return model, 1024, nil
	}
	model, err = tenon.Open(path)
	return model, 1, err
}

// readBatch gives NaN for an empty cell, which trees treat as missing.
func readBatch(table *csv.Reader, batchRows int) (rows [][]string, features []float32, err error) {
	for len(rows) < batchRows {
		row, err := table.Read()
		if err == io.EOF {
			break
		} else if err != nil {
			return nil, nil, err
		}
		for column, cell := range row {
			x, err := strconv.ParseFloat(cmp.Or(cell, "NaN"), 32)
			if err != nil {
				line, _ := table.FieldPos(column)
				return nil, nil, fmt.Errorf("line %d: %w", line, err)
			}
			features = append(features, float32(x))
		}
		rows = append(rows, row)
	}
	return rows, features, nil
}

// largest returns each row's largest probability. A converter writes them as a matrix, or as a map for each row.
func largest(probabilities tensor.Value, rows int) (best []float32, err error) {
	if matrix, err := tensor.Data[float32](probabilities); err == nil {
		for row := range slices.Chunk(matrix, len(matrix)/rows) {
			best = append(best, slices.Max(row))
		}
		return best, nil
	}
	byClass, err := tensor.MapsOf[int64, float32](probabilities)
	for _, row := range byClass {
		best = append(best, slices.Max(slices.Collect(maps.Values(row))))
	}
	return best, err
}
