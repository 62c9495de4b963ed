module ilion/scenario

go 1.27

require github.com/apache/thrift v0.25.0
