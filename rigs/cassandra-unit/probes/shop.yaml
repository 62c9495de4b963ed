name: Shop
columnFamilies:
  - name: Users
    keyType: UTF8Type
    comparatorType: UTF8Type
    defaultColumnValueType: UTF8Type
    rows:
      - key: ann
        columns:
          - {name: name, value: Ann}
