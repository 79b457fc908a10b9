package hanatest

import "slices"

type fetchFault int

const (
	noFault fetchFault = iota
	dropFault
	cutFault
	emptyFault
	stallFault
)

// Fetches counts the replies so far that carried table rows, or would have: the first reply to a query and each
// further one. Queries of SYS views and DUMMY do not count.
func (s *Server) Fetches() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fetches
}

// DropAtFetch closes the socket instead of the nth such reply from now, counted from 1.
// A fault strikes once, and replaces one that has not struck yet. With n = 0 it never strikes.
func (s *Server) DropAtFetch(n int) { s.arm(dropFault, n) }

// CutAtFetch is DropAtFetch after half of the reply's bytes.
func (s *Server) CutAtFetch(n int) { s.arm(cutFault, n) }

// EmptyAtFetch sends no rows in the nth reply from now, and does not mark it as the last. If that is a query's
// first reply, after which the driver would only ask again, the fault waits for the next further one.
func (s *Server) EmptyAtFetch(n int) { s.arm(emptyFault, n) }

// StallAtFetch withholds the nth reply from now until the client hangs up.
func (s *Server) StallAtFetch(n int) { s.arm(stallFault, n) }

// Deny makes each statement that has the name in it fail with error 258, insufficient privilege.
func (s *Server) Deny(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.denied = append(s.denied, swapCase(name))
}

// Statements returns the SQL that clients have run or prepared, in order.
func (s *Server) Statements() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.statements)
}

// LargestFetchSize returns the most rows that a client has asked for at once.
func (s *Server) LargestFetchSize() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.largestFetch
}

func (s *Server) arm(fault fetchFault, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n < 1 {
		fault = noFault
	}
	s.fault, s.faultAt = fault, s.fetches+n
}

// countFetch returns the fault that is due. A query's first reply has no size asked for.
func (s *Server) countFetch(asked int) fetchFault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fetches++
	s.largestFetch = max(s.largestFetch, asked)
	fault := s.fault
	if s.fetches < s.faultAt || fault == emptyFault && asked == 0 {
		return noFault
	}
	s.fault = noFault
	return fault
}

// record notes a statement, and returns the names that it must not use.
func (s *Server) record(sql string) (denied []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.statements = append(s.statements, sql)
	return s.denied
}
