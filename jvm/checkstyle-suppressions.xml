<?xml version="1.0"?>
<!DOCTYPE suppressions PUBLIC "-//Checkstyle//DTD SuppressionFilter Configuration 1.2//EN"
    "https://checkstyle.org/dtds/suppressions_1_2.dtd">
<!-- Where the project departs from Google's Java style. -->
<suppressions>
  <!-- Lines have 120 columns, as in the Rust code. -->
  <suppress checks="LineLength"/>
  <!-- Programs are described once, on their class. -->
  <suppress checks="MissingJavadocMethod" files="[\\/](benchmarks|examples|test|writers)[\\/]"/>
</suppressions>
