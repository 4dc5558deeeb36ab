package slowstore

import (
	"cmp"
	"encoding/base64"
	"encoding/xml"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cached/cached/store"
)

const (
	namespace  = "http://s3.amazonaws.com/doc/2006-03-01/"
	timeLayout = "2006-01-02T15:04:05.000Z"
)

var asPath = strings.NewReplacer("%2F", "/", "+", "%20")

type listing struct {
	Name, Prefix          string
	Delimiter             string `xml:",omitempty"`
	EncodingType          string `xml:",omitempty"`
	Marker                string `xml:",omitempty"`
	NextMarker            string `xml:",omitempty"`
	StartAfter            string `xml:",omitempty"`
	ContinuationToken     string `xml:",omitempty"`
	NextContinuationToken string `xml:",omitempty"`
	KeyCount, MaxKeys     int
	IsTruncated           bool
	Contents              []listedObject
	CommonPrefixes        []listedPrefix
}

type listedObject struct {
	Key, LastModified, ETag string
	Size                    int64
	StorageClass            string
}

type listedPrefix struct{ Prefix string }

func reply(w http.ResponseWriter, status int, element xml.Name, body any) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	// Writing fails only when the client has gone.
	_, _ = io.WriteString(w, xml.Header)
	_ = xml.NewEncoder(w).EncodeElement(body, xml.StartElement{Name: element})
}

func refuse(w http.ResponseWriter, status int, code string) {
	reply(w, status, xml.Name{Local: "Error"}, struct{ Code, Message string }{code, http.StatusText(status)})
}

func (s *Server) hasBucket(name string) bool {
	info, err := os.Stat(filepath.Join(s.config.Dir, name))
	return err == nil && info.IsDir() && name != "." && fs.ValidPath(name)
}

func (s *Server) serveBuckets(w http.ResponseWriter) {
	type bucket struct{ Name string }
	var result struct {
		Buckets []bucket `xml:"Buckets>Bucket"`
	}
	entries, _ := os.ReadDir(s.config.Dir) // no folder, no buckets
	for _, entry := range entries {
		if s.hasBucket(entry.Name()) {
			result.Buckets = append(result.Buckets, bucket{entry.Name()})
		}
	}
	reply(w, http.StatusOK, xml.Name{Space: namespace, Local: "ListAllMyBucketsResult"}, result)
}

func (s *Server) serveBucket(w http.ResponseWriter, r *http.Request, bucket string) {
	w.Header().Set("X-Amz-Bucket-Region", region)
	query := r.URL.Query()
	if r.Method == http.MethodHead {
		return
	}
	if query.Has("location") {
		reply(w, http.StatusOK, xml.Name{Space: namespace, Local: "LocationConstraint"}, "")
		return
	}
	maxKeys, keysErr := strconv.Atoi(cmp.Or(query.Get("max-keys"), "1000"))
	token, tokenErr := base64.RawURLEncoding.DecodeString(query.Get("continuation-token"))
	if keysErr != nil || maxKeys < 0 || tokenErr != nil {
		refuse(w, http.StatusBadRequest, "InvalidArgument")
		return
	}
	request := store.ListRequest{
		Folder: filepath.Join(s.config.Dir, bucket) + "/", Prefix: query.Get("prefix"), Delimiter: query.Get("delimiter"),
		StartAfter: cmp.Or(query.Get("start-after"), query.Get("marker")), Token: string(token), MaxKeys: maxKeys,
	}
	var page store.Page
	if maxKeys > 0 {
		var err error
		if page, err = s.files.ListPage(r.Context(), request); err != nil {
			refuse(w, http.StatusInternalServerError, "InternalError")
			return
		}
	}
	result := describe(request, page, query)
	result.Name = bucket
	reply(w, http.StatusOK, xml.Name{Space: namespace, Local: "ListBucketResult"}, result)
}

// describe words a page as ListObjects does, in the version that query asks for.
func describe(request store.ListRequest, page store.Page, query url.Values) listing {
	encoding := query.Get("encoding-type")
	encode := func(name string) string {
		if encoding != "url" {
			return name
		}
		return asPath.Replace(url.QueryEscape(name))
	}
	key := func(uri string) string { return encode(strings.TrimPrefix(uri, request.Folder)) }
	result := listing{
		Prefix: encode(request.Prefix), Delimiter: encode(request.Delimiter), EncodingType: encoding,
		MaxKeys: request.MaxKeys, KeyCount: len(page.Objects) + len(page.Prefixes), IsTruncated: page.Next != "",
	}
	if query.Get("list-type") == "2" {
		result.StartAfter, result.ContinuationToken = encode(request.StartAfter), query.Get("continuation-token")
		result.NextContinuationToken = base64.RawURLEncoding.EncodeToString([]byte(page.Next))
	} else {
		// A local folder's token is the last name given, which is what a marker is.
		result.Marker, result.NextMarker = encode(request.StartAfter), encode(page.Next)
	}
	for _, obj := range page.Objects {
		result.Contents = append(result.Contents,
			listedObject{key(obj.URI), obj.Modified.Format(timeLayout), obj.ETag, obj.Size, "STANDARD"})
	}
	for _, prefix := range page.Prefixes {
		result.CommonPrefixes = append(result.CommonPrefixes, listedPrefix{key(prefix)})
	}
	return result
}
