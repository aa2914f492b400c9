// Serves fake-gcs-server with the parts of Google's XML API that it lacks: plain, conditional and
// multipart uploads, a look at the token, and a missing bucket's error. It also stands in for the
// metadata server. It has one bucket, "backups", in memory.
package main

import (
	"bytes"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/fsouza/fake-gcs-server/fakestorage"
)

const (
	bucket      = "backups"
	issuedToken = "issued-by-the-metadata-server"
	// A key counts only if it names this account. Its signature is not checked.
	account = "backup@lab.invalid"
)

type upload struct {
	header http.Header
	parts  map[string][]byte
}

type store struct {
	emulator *fakestorage.Server
	// Held for every write, so that a condition and its write are one step.
	lock    sync.Mutex
	uploads map[string]*upload
	count   int
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func isAllowed(r *http.Request) bool {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if parts := strings.Split(token, "."); len(parts) == 3 {
		claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
		return bytes.Contains(claims, []byte(account))
	}
	return token == issuedToken
}

func (s *store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	first, name, _ := strings.Cut(r.URL.Path[1:], "/")
	switch {
	case first == "computeMetadata" && r.Header.Get("Metadata-Flavor") == "Google":
		fmt.Fprintf(w, `{"access_token": %q, "expires_in": 3600}`, issuedToken)
	case !isAllowed(r):
		refuse(w, http.StatusForbidden, "AccessDenied")
	case first != bucket:
		refuse(w, http.StatusNotFound, "NoSuchBucket")
	case r.Method == http.MethodPut || r.Method == http.MethodPost || r.URL.Query().Has("uploadId"):
		s.write(w, r, name)
	default:
		r.Host = "storage.googleapis.com"
		s.emulator.HTTPHandler().ServeHTTP(w, r)
	}
}

func (s *store) write(w http.ResponseWriter, r *http.Request, name string) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	query := r.URL.Query()
	id := query.Get("uploadId")
	begun := s.uploads[id]
	w.Header().Set("ETag", `"stored"`)
	switch {
	case query.Has("uploads"):
		s.count++
		s.uploads[fmt.Sprint(s.count)] = &upload{r.Header, map[string][]byte{}}
		fmt.Fprintf(w, "<InitiateMultipartUploadResult><UploadId>%d</UploadId></InitiateMultipartUploadResult>", s.count)
	case id == "":
		_, absent := s.emulator.GetObject(bucket, name)
		if absent == nil && r.Header.Get("x-goog-if-generation-match") == "0" {
			refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
			return
		}
		s.create(name, r.Header, body)
	case begun == nil:
		refuse(w, http.StatusNotFound, "NoSuchUpload")
	case r.Method == http.MethodPut:
		begun.parts[query.Get("partNumber")] = body
	case r.Method == http.MethodDelete:
		delete(s.uploads, id)
	default:
		delete(s.uploads, id)
		s.complete(w, name, begun, body)
	}
}

func (s *store) complete(w http.ResponseWriter, name string, begun *upload, request []byte) {
	var list struct {
		Numbers []string `xml:"Part>PartNumber"`
	}
	if xml.Unmarshal(request, &list) != nil {
		refuse(w, http.StatusBadRequest, "MalformedXML")
		return
	}
	var content []byte
	for index, number := range list.Numbers {
		if index < len(list.Numbers)-1 && len(begun.parts[number]) < 5<<20 {
			refuse(w, http.StatusBadRequest, "InvalidArgument")
			return
		}
		content = append(content, begun.parts[number]...)
	}
	s.create(name, begun.header, content)
	fmt.Fprint(w, "<CompleteMultipartUploadResult><ETag>stored</ETag></CompleteMultipartUploadResult>")
}

func (s *store) create(name string, header http.Header, content []byte) {
	attributes := fakestorage.ObjectAttrs{BucketName: bucket, Name: name, Metadata: map[string]string{}}
	for key := range header {
		if own, found := strings.CutPrefix(strings.ToLower(key), "x-goog-meta-"); found {
			attributes.Metadata[own] = header.Get(key)
		}
	}
	s.emulator.CreateObject(fakestorage.Object{ObjectAttrs: attributes, Content: content})
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: fake-gcs HOST:PORT")
	}
	emulator, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true})
	if err != nil {
		log.Fatal(err)
	}
	emulator.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: bucket})
	log.Fatal(http.ListenAndServe(os.Args[1], &store{emulator: emulator, uploads: map[string]*upload{}}))
}
