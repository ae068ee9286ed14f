//! NumPy and safetensors files.

use super::*;

#[test]
fn each_type_of_tensor_reads_as_its_values() {
    let tensor =
        |file: &str, name, dtype| read_with(&sample(file), name, ReadOptions { dtype, ..ReadOptions::default() });
    let expected = real(2, &[1.5, -2.0, 3.0, 4.0, 0.5, 6.0]);
    for name in ["f64", "f32", "f16", "bf16", "e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz"] {
        assert_eq!(tensor("model.safetensors", Some(name), None), expected, "{name}");
    }
    for name in ["f64", "f32", "f16", "bf16", "e5m2", "fortran", "f32.npy"] {
        assert_eq!(tensor("arrays.npz", Some(name), None), expected, "{name}");
    }
    assert_eq!(tensor("arrays.npz", Some("e4m3"), Some(DType::E4m3)), expected);
    assert_eq!(tensor("arrays.npz", Some("bits"), Some(DType::Bf16)), expected);
    assert_eq!(tensor("compressed.npz", None, None), expected);
    for file in ["model.safetensors", "arrays.npz"] {
        assert_eq!(tensor(file, Some("twice"), None), real(2, &[3.0, -4.0, 6.0, 8.0, 1.0, 12.0]));
    }
    for (file, name, dtype, words) in [
        (
            "model.safetensors",
            Some("layer.0.bias"),
            None,
            "no array is named `layer.0.bias`. Write FILE:NAME with one of: layers.0.bias, bf16, e4m3,",
        ),
        ("arrays.npz", None, None, "the file holds 10 arrays. Write FILE:NAME with one of: bf16, bits,"),
        ("model.safetensors", Some("layers.0.bias"), None, "the shape [3]"),
        ("arrays.npz", Some("e4m3"), None, "dtype: e4m3"),
        ("arrays.npz", Some("f32"), Some(DType::Bf16), "the array is <f4"),
        ("one-percent.mtx", Some("w"), None, "no named arrays"),
    ] {
        let error = tensor(file, name, dtype).expect_err(words);
        assert!(error.message.contains(words), "{error:?}");
    }
}

/// A file that has only its start and the `readable` bytes at its end. Reading what lies between them fails.
struct Huge {
    start: Vec<u8>,
    readable: std::ops::Range<u64>,
    at: u64,
}

impl io::Read for Huge {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.start.get(self.at as usize..) {
            Some(mut rest) if !rest.is_empty() => rest.read(buffer)?,
            _ if self.at >= self.readable.start => io::repeat(2).take(self.readable.end - self.at).read(buffer)?,
            _ => return Err(io::Error::other("another tensor was read")),
        };
        self.at += count as u64;
        Ok(count)
    }
}

impl io::Seek for Huge {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.at = if let io::SeekFrom::Start(at) = to { at } else { self.readable.end };
        Ok(self.at)
    }
}

#[test]
fn one_tensor_of_a_huge_file_is_read_alone_and_takes_only_its_own_bytes() {
    let header = r#"{"big":{"dtype":"U8","shape":[5000000000],"data_offsets":[0,5000000000]},
        "w":{"dtype":"I8","shape":[30,20],"data_offsets":[5000000000,5000000600]}}"#;
    let start = [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat();
    let first = start.len() as u64 + 5_000_000_000;
    let request =
        Request { name: "", extension: "", tensor: Some("w"), options: ReadOptions::default(), room: Bytes(600) };
    let (matrix, ..) = parse(Huge { start, readable: first..first + 600, at: 0 }, request).unwrap();
    assert_eq!(Ok(matrix), Matrix::new("", [1, 30, 20], Elements::Parts([vec![2.0; 600], Vec::new()])));
}

#[test]
fn npy_reads_in_either_order_and_byte_order() {
    let expected = real(2, &[1.0, -2.0, 3.0, 4.0, 5.0, 6.0]);
    let by_columns: Vec<u8> = [1i16, 4, -2, 5, 3, 6].into_iter().flat_map(i16::to_be_bytes).collect();
    assert_eq!(read(npy_file(">i2", true, "2, 3", &by_columns)), expected);
    assert_eq!(read(npy_file(">i2", true, "2L, 3L", &by_columns)), expected);
    let halves: Vec<u8> =
        expected.as_ref().unwrap().real.iter().flat_map(|&x| half::f16::from_f64(x).to_le_bytes()).collect();
    assert_eq!(read(npy_file("<f2", false, "2, 3", &halves)), expected);
    let pair: Vec<u8> = [1f32, 2.0].into_iter().flat_map(f32::to_be_bytes).collect();
    assert_eq!(read(npy_file(">c8", false, "1, 1", &pair)).unwrap().imaginary, [2.0]);
    assert_eq!(read(npy_file("|u1", true, "2, 1, 2", &[1, 200, 2, 4])).unwrap().real, [1.0, 2.0, 200.0, 4.0]);
}

#[test]
fn a_bad_binary_file_is_refused_with_the_cause() {
    for (file, words) in [
        (npy_file("|O", false, "1, 1", b"\x80\x04"), "pickled"),
        (b"\x80\x04\x95".into(), "a pickle"),
        (b"version https://git-lfs.github.com/spec/v1\n".into(), "git lfs pull"),
        (sample("model.safetensors")[..100].into(), "header alone has"),
        ([sample("model.safetensors"), vec![0]].concat(), "bytes of tensors, but"),
        (sample("arrays.npz")[..500].into(), "the archive cannot be read"),
        (npy_file("<f4", false, "2, 2", &[0; 15]), "15 bytes follow"),
        (npy_file("<f8", false, "1000000, 1000000", &[0; 8]), "7.276 TiB"),
        (npy_file("<f8", false, "99999999999, 99999999999", &[]), "claims"),
        (npy_file("<f4", false, "1,", &[0; 4]), "two axes"),
        (npy_file("<f4", false, "0, 3", &[]), "empty"),
        (npy_file("<U1", false, "1, 1", &[0; 4]), "not supported"),
        (
            npy_file("<f4", false, "1, 2", &[[0; 4], f32::NAN.to_le_bytes()].concat()),
            "row 1, column 2 (counting from 1) is NaN",
        ),
    ] {
        let error = read(file).expect_err(words);
        assert!(error.message.contains(words), "{error:?}");
    }
}
