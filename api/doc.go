// Package api has only the record of what is promised to programs, and the test that holds the code to it.
package api
