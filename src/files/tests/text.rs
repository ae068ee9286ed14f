//! Delimited text and Matrix Market files.

use super::*;

#[test]
fn text_as_people_save_it_reads_as_the_clean_file() {
    for text in [
        "1.5,-2,3\n4,5e-1,6\n",
        "\u{feff}1.5, -2, 3\r\n\r\n4, 0.5, 6,\r\n,,\r\n",
        "1.5,-2,3\r4,.5,+6",
        "1,5;-2;3\n4;0,5;6",
        "sep=;\n1,5;−2;3\n4;0,5;6",
        "1,5\t-2\t3\n4\t0,5\t6",
        "  1,5  -2  3\n  4  0,5  6",
        "\"1,5\",-2,3\n4,\"0,5\",6",
        "# made by a script, today\n1.5 -2 3\n% more\n4 5D-1 6",
        "Matrix A, 2 by 3 (final)\n\nx,y,z\n1.5,-2,3\n4,0.5,6",
        "Weights of layer 2\n1.5 -2 3\n4 0.5 6",
        ",0,1,2\n0,1.5,-2,3\n1,4,0.5,6",
        "Unnamed: 0,a,b,c\n7,1.5,-2,3\n9,4,0.5,6",
        "0,1,2\n1.5,-2.0,3.0\n4.0,0.5,6.0",
        "\"V1\" \"V2\" \"V3\"\n\"1\" 1.5 -2 3\n\"2\" 4 0.5 6",
        "name,a,b,c\nfirst,1.5,-2,3\nsecond,4,0.5,6",
        "1.5 -2 3 # first, of two\n4 0.5 6",
        "Row major data\n1.5 -2 3\n4 0.5 6",
        ",Unnamed: 0,a,b,c\n0,0,1.5,-2,3\n1,1,4,0.5,6",
        "# id,a,b,c\n7,1.5,-2,3\n8,4,0.5,6",
        ",2020,2021,2022\n0,1.5,-2,3\n1,4,0.5,6",
        "gene,0,1,2\nx,1.5,-2.0,3.0\ny,4.0,0.5,6.0",
        " 0 1 2\n0 1.5 -2 3\n1 4 0.5 6",
        "\"a\nb\",\"c \"\"d\"\"\",e\n1.5,-2,3\n4,0.5,6",
        ",,1.5,-2,3\n,,4,0.5,6",
        "%%MatrixMarket matrix array real general\n% note\n2 3\n1.5\n4\n-2\n.5\n3\n6\n",
        "%%matrixmarket MATRIX coordinate real general\r\n2 3 7\r\n1 1 1\r\n1 1 .5\r\n1 2 -2\r\n1 3 3\r\n2 1 4\r\n2 2 .5\r\n2 3 6",
    ] {
        assert_eq!(read(text), real(2, &[1.5, -2.0, 3.0, 4.0, 0.5, 6.0]), "{text}");
    }
    let utf16: Vec<u8> = "\u{feff}1\t2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16), real(1, &[1.0, 2.0]));
    assert_eq!(read("0,1,2\n3,4,5"), real(2, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]));
    assert_eq!(read("a,b\nTrue,1.5\nFalse,2"), real(2, &[1.0, 1.5, 0.0, 2.0]));
    assert_eq!(read("0,1\n1,0"), real(2, &[0.0, 1.0, 1.0, 0.0]));
}

#[test]
fn titles_and_labels_that_resemble_errors_or_amounts_are_still_left_out() {
    for top in [
        "###,",
        "#NOTE!",
        "#M/S,KG",
        "### Weights",
        "value,err",
        "$x_1$,$x_2$",
        "Price ($),Qty",
        "a,b\n---,---",
        "error,missing",
        "[0],[1]",
    ] {
        assert_eq!(read(format!("{top}\n1,2\n3,4")), real(2, &[1.0, 2.0, 3.0, 4.0]), "{top}");
    }
    for text in [
        "(2 x 2)\n1 2\n3 4",
        "Rs1,1,2\nRs2,3,4",
        "the 1 2\n. 3 4",
        "found,1,2\nmissing,3,4",
        "CAD1,1,2\nCAD2,3,4",
        "\"(0, 10]\",1,2\n\"(10, 20]\",3,4",
        ",a,b\n#1,1,2\nx,3,4",
        ",a,b\nx,1,2\n% fat,3,4",
        "1,2\n#5,6\n3,4",
    ] {
        assert_eq!(read(text), real(2, &[1.0, 2.0, 3.0, 4.0]), "{text}");
    }
}

#[test]
fn complex_numbers_read_in_their_usual_spellings() {
    let values = read("3,1+2j,(1.0e+00-2.0e-01j), 1 - 2i\n2j,-i,1+-2I,0").unwrap();
    assert_eq!(values.real, [3.0, 1.0, 1.0, 1.0, 0.0, 0.0, 1.0, 0.0]);
    assert_eq!(values.imaginary, [0.0, 2.0, -0.2, -2.0, 2.0, -1.0, -2.0, 0.0]);
}

#[test]
fn symmetries_fill_in_the_other_triangle() {
    let market = |kind: &str, rest: &str| read(format!("%%MatrixMarket matrix {kind}\n{rest}"));
    assert_eq!(market("array real symmetric", "2 2\n1\n2\n3"), real(2, &[1.0, 2.0, 2.0, 3.0]));
    assert_eq!(market("array integer skew-symmetric", "2 2\n5"), real(2, &[0.0, -5.0, 5.0, 0.0]));
    assert_eq!(market("coordinate pattern symmetric", "2 2 1\n2 1"), real(2, &[0.0, 1.0, 1.0, 0.0]));
    assert_eq!(market("coordinate complex hermitian", "2 2 1\n2 1 3 4").unwrap().imaginary, [0.0, -4.0, 4.0, 0.0]);
}

#[test]
fn matrix_market_files_read_as_in_scipy() {
    assert_eq!(read(sample("one-percent.mtx")), real(2, &[1.5, 0.0, 0.0, 2.5]));
    let market =
        |kind: &str, rest: &str| read(format!("%%MatrixMarket matrix coordinate real {kind}\n{rest}")).unwrap();
    let mixed = market("skew-symmetric", "3 3 2\n1 2 5\n3 1 7");
    assert_eq!((mixed.real, mixed.warnings), (vec![0.0, 5.0, -7.0, -5.0, 0.0, 0.0, 7.0, 0.0, 0.0], Vec::new()));
    let doubled = market("symmetric", "2 2 3\n1 2 5\n2 1 5\n1 1 1");
    assert_eq!(doubled.real, [1.0, 10.0, 10.0, 0.0]);
    assert!(doubled.warnings[0].contains("the entries at (2, 1) and (1, 2) are added"), "{doubled:?}");
}

#[test]
fn errors_and_unread_numbers_in_the_first_row_or_column_are_named() {
    let cells = [
        "#REF!",
        "#DIV/0!",
        "#N/A",
        "#NAME?",
        "#NV",
        "#¡VALOR!",
        "#Н/Д",
        "####",
        "Err:502",
        "$4",
        "-$1.5",
        "€ 4",
        "R$4",
        "CHF 4.50",
        "THB 4.50",
        "#Div/0!",
        "4 €",
        "5%",
        "(4)",
        "−1 000",
        "'4",
        "<0.1",
        "½",
        "=A1*2",
        "np.float64(1.5)",
        "[1.5",
        "$ -",
        "#N/A N/A",
        "<NA>",
        "-",
    ];
    for (cell, delimiter) in cells.into_iter().flat_map(|cell| [",", "\t", " "].map(|delimiter| (cell, delimiter))) {
        if delimiter == " " && (cell.contains(' ') || cell == "####") {
            continue;
        }
        for (rows, line) in
            [("X,2,3\nX,5,6", 1), ("X,X,X\n4,5,6\n7,8,9", 1), ("a,b,c\nX,2,3\nX,5,6", 2), ("a,b\nX,X\n3,4", 2)]
        {
            let text = rows.replace(',', delimiter).replace('X', cell);
            let error = read(&text).expect_err(&text);
            let named = format!("row 1, column 1 is `{cell}`");
            assert!(error.line == Some(line) && error.message.contains(&named), "{text}: {error:?}");
        }
    }
    for text in [
        "#REF!,,\n1,2,3\n4,5,6",
        "#DIV/0!,1\n2,3",
        "ERROR,ERROR\n1,2",
        "a,#REF!,c\n1,2,3",
        ",a,b\n0,1,2\n#REF!,3,4",
        "id,a,b\n$1,1,2\n$2,3,4",
    ] {
        assert!(read(text).expect_err(text).message.contains("`, which is "), "{text}");
    }
}

#[test]
fn header_and_index_say_what_cannot_be_told() {
    let [yes, no] = [Some(true), Some(false)];
    for (text, header, index, rows, values) in [
        ("0,1\n5,6\n7,8", yes, None, 2, &[5.0, 6.0, 7.0, 8.0][..]),
        ("0,1\n5,6", no, None, 2, &[0.0, 1.0, 5.0, 6.0]),
        ("0,1,2\n0.5,1.5,2.5", no, None, 2, &[0.0, 1.0, 2.0, 0.5, 1.5, 2.5]),
        ("Spectra\n400,450,500\n1,2,3", yes, None, 1, &[1.0, 2.0, 3.0]),
        ("a,b\n1,2\n3,4", yes, None, 2, &[1.0, 2.0, 3.0, 4.0]),
        ("id,row,x\n7,1,2", None, yes, 1, &[1.0, 2.0]),
        (",Unnamed: 0,x\n7,1,2", None, yes, 1, &[2.0]),
        ("x,1\n#y,2", None, yes, 2, &[1.0, 2.0]),
        ("a b\n7 1 2\n9 3 4", yes, yes, 2, &[1.0, 2.0, 3.0, 4.0]),
        ("day,2020-01,2020-02\n1.1.,1,2", yes, yes, 1, &[1.0, 2.0]),
        ("#REF!,2\n#REF!,5", None, yes, 2, &[2.0, 5.0]),
        ("0,0.5\n1,0.5\n2,0.5", None, yes, 3, &[0.5; 3]),
        ("0,0.5\n1,0.5\n2,0.5", None, no, 3, &[0.0, 0.5, 1.0, 0.5, 2.0, 0.5]),
        ("id,iq\n1,2", None, no, 1, &[1.0, 2.0]),
    ] {
        assert_eq!(
            read_with(text.as_bytes(), None, ReadOptions { header, index, dtype: None }),
            real(rows, values),
            "{text}"
        );
    }
    for (text, header, index, words) in [
        ("a,b\n1,2", no, None, "`a`"),
        ("x,1\ny,2", None, no, "`x`"),
        ("1,2", yes, None, "no row"),
        ("# my data\n400 450\n1 2", yes, None, "this row or the line above"),
    ] {
        let error = read_with(text.as_bytes(), None, ReadOptions { header, index, dtype: None }).expect_err(text);
        assert!(error.message.contains(words), "{error:?}");
    }
}

#[test]
fn totals_are_left_out_of_a_matrix_and_a_warning_says_so() {
    for text in [
        ",a,b\nx,1,2\ny,3,4\nTotal,4,6",
        "x,1,2\ny,3,4\n,,\nGrand Total,4.001,6",
        "id,a,b\n7,1,2\n9,3,4\n,4,6",
        "sum,4,6\nx,1,2\ny,3,4",
        "x,1,2\ny,3,4\n,4,6",
        "x,1,2\ny,3,4\nSumme,4,6\nMean,2,3",
        "row,a,b,All\nx,1,2,3\ny,3,4,7\nAll,4,6,10",
    ] {
        let values = read(text);
        assert_eq!(values, real(2, &[1.0, 2.0, 3.0, 4.0]), "{text}");
        assert!(values.unwrap().warnings[0].starts_with("the totals on line"), "{text}");
    }
    assert_eq!(read("the,1,2\ntotal,3,4\nsum,5,9"), real(3, &[1.0, 2.0, 3.0, 4.0, 5.0, 9.0]));
    assert_eq!(read("x,0,0\ny,0,0\nall,0,0"), real(3, &[0.0; 6]));
    assert_eq!(read("x,1+1j\ny,2+1j\nsum,3+9j").unwrap().shape, [1, 3, 1]);
    for (text, words) in [("x,1\nTotal,5\ny,2", "line 2 is called a total"), ("x,1\n#y,5\nz,2", "line 2 is left out")] {
        assert!(read(text).unwrap().warnings[0].starts_with(words), "{text}");
    }
    let error = read("x,1,2\ny,3,4\nTotal,9,9").unwrap_err();
    assert!(error.line == Some(3) && error.message.contains("called a total"), "{error:?}");
}

#[test]
fn bad_or_ambiguous_text_is_refused_with_its_line() {
    let coordinates = |rest: &str| format!("%%MatrixMarket matrix coordinate real symmetric\n{rest}");
    for (text, line, words) in [
        ("", 1, "no row of numbers"),
        ("1,2,3\n\n4,5\n6,7,8", 3, "has 2 values"),
        ("1,2\n3", 2, "has 1 value,"),
        ("My test matrix\n1 5 6 7\n2 7 8 9", 2, "row numbers or values"),
        ("NA,NA,3\n4,5,6", 1, "`NA`"),
        ("NA,1.5\nNA,2.5", 1, "`NA`"),
        ("1,2,x,4\n1,2,3\n4,5,6", 1, "`x`"),
        (",,3\n4,5,6\n7,8,9", 1, "is empty"),
        ("1,2\n,\n5,6", 2, "only empty cells"),
        ("1,2\n#WERT!,4", 2, "`#WERT!`"),
        ("a,b,c\n1,2,\n3,4,", 2, "column 3 is empty"),
        ("0,1\n5,6\n7,8", 1, "column numbers or values"),
        ("2020,2021\n0.1,0.2", 1, "column numbers or values"),
        ("%Matrix Market matrix coordinate real general\n3 3 1\n1 1 5", 1, "banner"),
        ("From a friend\n%%MatrixMarket matrix coordinate real general\n3 3 1\n1 1 5", 1, "banner"),
        ("1,2,x\n4,5,6", 1, "column 3 is `x`"),
        ("l.5,2,3\n4,5,6", 1, "column 1 is `l.5`"),
        (",2,3\n4,5,6", 1, "column 1 is empty"),
        ("1,2\n3,nan", 2, "row 2, column 2 is `nan`, which is not finite"),
        ("1,2\n#N/A,4", 2, "`#N/A`"),
        ("1,2\n3,4\ntotal,6", 3, "`total`"),
        ("1,234\t2\n3\t4", 1, "decimals or thousands"),
        ("1.234;2\n3;4", 1, "decimals or thousands"),
        ("1.234;2\n3;4,5", 2, "one decimal mark"),
        ("0,1,2\n7,7,7", 1, "column numbers or values"),
        ("0,0.5\n1,0.5\n2,0.5", 1, "row numbers or values"),
        ("1,\"2\n3,4", 1, "never closed"),
        (&coordinates("9000000 9000000 1\n1 1 1"), 2, "there is room for"),
        (&coordinates("2 2 3\n1 1 1"), 3, "after 1 of 3 entries"),
        (&coordinates("2 2 1\n0 1 1"), 3, "count from 1"),
        (&coordinates("2 2 1\n1 1 1\n2 2 1"), 4, "goes on"),
    ] {
        let error = read(text).expect_err(text);
        assert!(error.line == Some(line) && error.message.contains(words), "{text}: {error:?}");
    }
}
