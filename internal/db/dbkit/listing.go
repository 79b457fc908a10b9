package dbkit

// Listing is the tables and views that a user of a database sees.
type Listing struct {
	Title  string // the name of the database, or of the one schema that it lists
	Tables []Listed
}

// Listed is a table or view, with what helps to choose its key.
type Listed struct {
	Schema, Name string
	View         bool
	Denied       bool // the user may not select from it
	RowSecurity  bool // it hides rows from the user

	Ancestors [][2]string // the schema and name of each table that it inherits from, and that so shows its rows too

	Columns    []string
	NotNull    []string
	PrimaryKey []string
	Unique     [][]string // the columns of each unique constraint or index that covers all rows
	ABAPDates  []string   // columns declared as ABAP declares a DATS
}

// Chooser picks from a listing in which only the names need be filled in.
type Chooser func([]Listed) ([]Listed, error)
