package com.example.shop.billing;

public record BillingAccount(String email, String cardEnding) {}
